// Node heeds no proxy variable by default, so a command's NODE_OPTIONS load this. It takes its connections to the trial's proxy.
"use strict";
const dns = require("node:dns");
const net = require("node:net");

const proxy = new URL(process.env.TRUEBAR_PROXY);
const realConnect = net.Socket.prototype.connect;
const realFetch = globalThis.fetch;
const atProxy = { host: proxy.hostname, port: Number(proxy.port) };

if (realFetch) {
  globalThis.fetch = async (input, init) => {
    const request = new Request(input, init);
    if (!request.url.startsWith("https:")) return realFetch(request);
    // Sent on by the proxy, which can then read it.
    const { method, headers, signal, redirect } = request;
    const body = request.body && (await request.arrayBuffer());
    return realFetch(`${proxy.origin}/TRUEBAR_FETCH/${request.url}`, { method, headers, signal, redirect, body });
  };
}

// TLS cannot start with a word to the proxy, so the proxy is asked in place of the name's lookup.
function lookupIfAllowed(host, port, lookup) {
  return (_, options, done) => {
    const asking = realConnect.call(new net.Socket(), atProxy);
    asking.end(`CHECK ${host}:${port} HTTP/1.1\r\n\r\n`);
    asking.once("error", done).once("data", (answer) => {
      if (answer.includes(" 200 ")) lookup(host, options, done);
      else done(new Error("Truebar refused a live call."));
    });
  };
}

net.Socket.prototype.connect = function (...given) {
  const [options, listener] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given);
  const host = options.host || "localhost";
  const port = Number(options.port);
  if (options.path || (host === atProxy.host && port === atProxy.port)) return realConnect.apply(this, given);
  const named = net.isIPv6(host) ? `[${host}]` : host;
  if (this.encrypted) {
    const lookup = lookupIfAllowed(named, port, options.lookup || dns.lookup);
    return realConnect.call(this, { ...options, host: net.isIP(host) ? "localhost" : host, lookup }, listener);
  }
  realConnect.call(this, { ...options, ...atProxy }, listener);
  this.write(`TUNNEL ${named}:${port} HTTP/1.1\r\n\r\n`);
  return this;
};
