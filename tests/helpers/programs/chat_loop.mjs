// An agent that knows only OPENAI_BASE_URL, and runs its own tool.
import { readFileSync } from "node:fs";

const messages = [{ role: "user", content: JSON.parse(readFileSync(0, "utf8")).input }];
const tools = [{ type: "function", function: { name: "look_up", parameters: {} } }];
for (;;) {
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ model: "gpt-5-mini", messages, tools }),
  });
  const reply = (await response.json()).choices[0].message;
  if (!reply.tool_calls) {
    console.log(reply.content);
    break;
  }
  messages.push(reply, ...reply.tool_calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: "late" })));
}
