// Starts a local Cursor agent in the current folder, sends it one prompt, and prints how the run ended.
// Usage: node cursor_session.mjs NODE_MODULES PROMPT
import { createRequire } from "node:module";

const [modules, prompt] = process.argv.slice(2);
const { Agent } = createRequire(`${modules}/`)("@cursor/sdk");
const local = { cwd: process.cwd(), settingSources: ["project"] };
const agent = await Agent.create({ model: { id: "scripted" }, local });
const run = await agent.send(prompt);
console.log(JSON.stringify(await run.wait()));
process.exit(0);
