// The Claude Agent SDK, with all of Claude Code in a sandbox. Its argument is the prompt.
// It needs `claude` in PATH, and the key in the broker: writ secret set anthropic
import { query } from "@anthropic-ai/claude-agent-sdk";
import { mint } from "writ-sdk";

await mint("claude", { preset: "claude", worktree: "claude" }, async (agent) => {
  let run;
  const options = {
    pathToClaudeCodeExecutable: "claude",
    permissionMode: "bypassPermissions", // Writ is what holds it
    allowDangerouslySkipPermissions: true,
    spawnClaudeCodeProcess: ({ command, args, signal }) =>
      (run = agent.start([command, ...args], { stdin: "pipe", stdout: "pipe", signal })).process,
  };
  for await (const message of query({ prompt: process.argv[2], options })) {
    if (message.type === "result") console.log(message.result);
  }
  console.log((await run.wait()).publish.status);
});
