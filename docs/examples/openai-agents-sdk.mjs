// The OpenAI Agents SDK, with a shell in a sandbox and a guarded tool. Its argument is the prompt.
// The agent's loop and OPENAI_API_KEY stay in this program, where no command can read them.
// First let tokens have the tool's action: writ policy add allow 'shop.order:*'
import { Agent, run, tool } from "@openai/agents";
import { mint } from "writ-sdk";
import { z } from "zod";

const parameters = z.object({ text: z.string() });
const errorFunction = (_, problem) => problem.message; // so that the model learns of a refusal
const textTool = (name, description, use) =>
  tool({ name, description, parameters, errorFunction, execute: ({ text }) => use(text) });

await mint("openai", { worktree: "openai", allow: ["shop.order:test-*"] }, async (agent) => {
  const shell = async (line) => (await agent.run(line, { capture: true, check: false })).output;
  const order = agent.guard("shop.order", String, (id) => `Order ${id} has shipped.`);
  const tools = [textTool("shell", "Runs a line", shell), textTool("order", "Finds one", order)];
  console.log((await run(new Agent({ name: "Fixer", tools }), process.argv[2])).finalOutput);
});
