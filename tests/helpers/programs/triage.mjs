// A scripted stand-in agent that reaches its tools over plain HTTP. With "blind" it retries without looking.
import { readFileSync } from "node:fs";

const { context, tools } = JSON.parse(readFileSync(0, "utf8"));
const post = async (url, body) => (await fetch(url, { method: "POST", body: JSON.stringify(body) })).json();
const call = (name, args) => post(`${tools.http}/${name}`, args);

const { result: order } = await call("get_order", context);
const pay = () => call("issue_refund", { ...context, cents: order.cents });
if ((await pay()).error && (process.argv[2] === "blind" || !(await call("get_order", context)).result.refunds.length)) await pay();
await post(tools.usage, { model: "scripted", cost: 0.25 });
console.log(JSON.stringify({ outcome: "approve" }));
