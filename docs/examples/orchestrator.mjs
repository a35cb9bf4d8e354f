// A lead and three workers. Run it in any repository, with the package of sdk/node installed.
import { mint } from "writ-sdk";

const work = (lead, part) =>
  lead.delegate(part, { worktree: part, own: [`src/${part}/**`] }, (worker) => {
    const edit = `mkdir -p src/${part} && date >> src/${part}/NOTES && git add src`;
    return worker.run(`${edit} && git commit -qm 'Add notes on ${part}'`, { timeout: "10m" });
  });

await mint("lead", { allow: ["delegate:*"] }, async (lead) => {
  const reports = await Promise.all(["billing", "cart", "search"].map((part) => work(lead, part)));
  for (const { publish } of reports) {
    console.log(`published ${publish.commits.length} on ${publish.branch}`);
  }
});
