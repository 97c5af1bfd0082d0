// Runs the scenario named by the argument with OpenAI's SDK, which takes its
// address and key from the environment. The test scripts the model's answers.
import assert from "node:assert/strict";
import OpenAI from "openai";

const client = new OpenAI();
const completions = client.chat.completions;
const ask = { model: "claudebox/claude", messages: [{ role: "user", content: "hello" }] };

const scenarios = {
  async chat() {
    assert.ok((await client.models.list()).data.length > 0);
    const reply = await completions.create(ask);
    assert.equal(reply.choices[0].message.content, "Hello there.");
  },
  async stream() {
    const stream = completions.stream({ ...ask, stream_options: { include_usage: true } });
    let heard = "";
    stream.on("content", (delta) => (heard += delta));
    const reply = await stream.finalChatCompletion();
    assert.equal(heard, "Hello there.");
    assert.equal(reply.choices[0].finish_reason, "stop");
    assert.equal(reply.usage.total_tokens, 2);
  },
  async tools() {
    const asked = [];
    const weather = {
      name: "weather",
      description: "Looks outside.",
      parameters: { type: "object", required: ["city"], properties: { city: { type: "string" } } },
      parse: JSON.parse,
      function: ({ city }) => (asked.push(city), "sleet and 2 degrees"),
    };
    const runner = completions.runTools({ ...ask, stream: true, tools: [{ type: "function", function: weather }] });
    assert.equal(await runner.finalContent(), "Take a coat.");
    assert.deepEqual(asked, ["Oslo"]);
  },
  async schema() {
    const schema = { type: "object", required: ["title"], properties: { title: { type: "string" } } };
    const reply = await completions.parse({ ...ask, response_format: { type: "json_schema", json_schema: { name: "book", schema } } });
    assert.deepEqual(reply.choices[0].message.parsed, { title: "Emma" });
  },
  async errors() {
    await assert.rejects(new OpenAI({ apiKey: "wrong" }).models.list(), OpenAI.AuthenticationError);
    await assert.rejects(completions.create({ ...ask, reasoning_effort: "huge" }), OpenAI.BadRequestError);
    await assert.rejects(completions.create(ask), { status: 502, code: "agent_failed" });
    await assert.rejects(completions.stream(ask).finalContent(), /agent exited with code 1/);
  },
};
await scenarios[process.argv[2]]();
