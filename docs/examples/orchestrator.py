"""A lead and three workers. Run it in any repository, with the package of sdk/python installed."""
from concurrent.futures import ThreadPoolExecutor

import writ


def work(part: str) -> writ.Report:
    with lead.delegate(part, worktree=part, own=[f"src/{part}/**"]) as worker:
        return worker.run(f"mkdir -p src/{part} && date >> src/{part}/NOTES && "
                          f"git add src && git commit -qm 'Add notes on {part}'", timeout="10m")


with ThreadPoolExecutor() as pool, writ.mint("lead", allow=["delegate:*"]) as lead:
    for report in pool.map(work, ["billing", "cart", "search"]):
        print(f"published {len(report.publish.commits)} on {report.publish.branch}")
