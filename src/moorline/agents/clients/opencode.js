// Written by Moorline; edits to this file are lost.
// Hands OpenCode's events to Moorline, and does nothing where that is absent.
import { execFile } from "node:child_process";

// prettier-ignore
const [program, ...args] = [/* command */];
// prettier-ignore
const harmlessTools = new Set([/* harmless tools */]);
const matters = (tool) =>
  !harmlessTools.has(tool) && !tool.startsWith("moorline_");

export const Moorline = async ({ client, directory }) => {
  const ask = (payload) =>
    new Promise((resolve) => {
      const child = execFile(
        program,
        args,
        { cwd: directory, timeout: 15000 },
        (_error, stdout) => {
          try {
            resolve(JSON.parse(stdout));
          } catch {
            resolve({});
          }
        },
      );
      child.stdin?.on("error", () => {});
      child.stdin?.end(JSON.stringify({ ...payload, cwd: directory }));
    });
  const tell = (type, sessionID, more) =>
    ask({ type, properties: { sessionID }, ...more });
  const briefings = new Map(); // By session: the answer to its start.
  const continued = new Set(); // Sessions whose current turn Moorline asked for.
  const subagents = new Set();

  return {
    "chat.message": async (input, output) => {
      const { sessionID } = input;
      if (continued.has(sessionID)) return;
      if (!briefings.has(sessionID))
        briefings.set(sessionID, tell("session.created", sessionID));
      await briefings.get(sessionID);
      const { context } = await ask({
        input,
        output: { parts: output.parts.filter((p) => p.type === "text") },
      });
      if (!context) return;
      const id = `${output.parts.at(-1)?.id ?? "prt_"}m`;
      output.parts.push({
        id,
        sessionID,
        messageID: output.message.id,
        type: "text",
        text: context,
        synthetic: true,
      });
    },
    "experimental.chat.system.transform": async (input, output) => {
      const briefing = await briefings.get(input.sessionID);
      if (briefing?.context) output.system.push(briefing.context);
    },
    "tool.execute.before": async (input, output) => {
      if (!matters(input.tool) || input.tool === "read") return;
      const { decision, reason } = await ask({ input, output });
      if (decision === "block") throw new Error(reason);
    },
    "tool.execute.after": async (input, output) => {
      if (!matters(input.tool)) return;
      const { context } = await ask({
        input,
        output: {
          output: output.output,
          metadata: { exit: output.metadata?.exit },
        },
      });
      if (!context) return;
      // The result of an MCP tool is a list of blocks.
      if (Array.isArray(output.content))
        output.content.push({ type: "text", text: context });
      else output.output += `\n\n${context}`;
    },
    "experimental.session.compacting": async (input) => {
      await ask({ input, output: { context: [] } });
    },
    event: async ({ event }) => {
      const { sessionID, part, info } = event.properties ?? {};
      if (event.type === "session.created" && info?.parentID)
        subagents.add(info.id);
      if (event.type === "session.compacted")
        briefings.set(sessionID, tell(event.type, sessionID));
      if (part?.state?.status === "error" && matters(part.tool))
        await ask(event);
      if (event.type !== "session.idle" || subagents.has(sessionID)) return;
      const { reason, notice } = await tell(event.type, sessionID, {
        stop_hook_active: continued.delete(sessionID),
      });
      // Only the terminal interface can show one.
      if (notice)
        client.tui
          ?.showToast({ body: { message: notice, variant: "warning" } })
          .catch(() => {});
      if (!reason) return;
      continued.add(sessionID);
      await client.session.promptAsync({
        path: { id: sessionID },
        body: { parts: [{ type: "text", text: reason }] },
      });
    },
    dispose: async () => {
      await Promise.all(
        [...briefings.keys()].map((sessionID) => tell("dispose", sessionID)),
      );
    },
  };
};
