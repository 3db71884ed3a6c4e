// Node's `openai` as an agent would use it. Arguments: base URL, key, the tool's result, the user's messages.
import { createRequire } from "node:module";

// Unlike `import`, `require` looks in NODE_PATH.
const { OpenAI } = createRequire(import.meta.url)("openai");
const [url, apiKey, result, ...questions] = process.argv.slice(2);
const client = new OpenAI({ baseURL: `${url}/v1`, apiKey });
const [said, called] = [[], []];

function send(args) {
  called.push(args);
  return result;
}

const parameters = { type: "object", properties: { to: { type: "string" }, about: { type: "string" } } };
const tools = [{ type: "function", function: { function: send, parse: JSON.parse, parameters } }];
let messages = [];
for (const content of questions) {
  messages.push({ role: "user", content });
  const runner = client.chat.completions.runTools({ model: "m", stream: true, messages, tools });
  await runner.done();
  said.push(...runner.allChatCompletions().map((completion) => completion.choices[0].message.content));
  messages = runner.messages;
}
console.log(JSON.stringify([said, called]));
