/** How one message reaches a webhook or an MQTT broker. No error here quotes the address. */
import { once } from "node:events";
import { unescape } from "node:querystring";
import type { MqttClient } from "mqtt";

export interface Receiver {
  /** Safe to show. */
  readonly name: string;
  readonly open?: (signal: AbortSignal) => Promise<void>;
  /** Resolves once the receiver has said that it has the message. */
  send(json: string, signal: AbortSignal): Promise<void>;
  close?(): Promise<void>;
}

/** The receiver will never take this message, and the next must not wait behind it. */
export class Refusal extends Error {}

const DEFAULT_TOPIC = "suavc/events";
/** The statuses with which a server asks for a later try. */
const mayPass = (status: number) => status >= 500 || status === 408 || status === 429;

/** A webhook's path is often its key. */
const nameOf = ({ protocol, host }: URL) => `${protocol}//${host}`;

const hasLogin = ({ username, password }: URL) => username !== "" || password !== "";

function webhook(url: URL): Receiver {
  const login = Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`).toString("base64");
  const headers = { "Content-Type": "application/json", ...(hasLogin(url) && { Authorization: `Basic ${login}` }) };
  const target = url.origin + url.pathname + url.search;
  return {
    name: nameOf(url),
    async send(body, signal) {
      // A redirection would turn the POST into a GET, and lose the message with a good status.
      const response = await fetch(target, { method: "POST", headers, body, signal, redirect: "manual" }).catch(
        ({ cause }: { cause?: NodeJS.ErrnoException }) => {
          throw new Error(`the connection failed (${cause?.code ?? cause?.message})`);
        },
      );
      await response.body?.cancel().catch(() => {});
      if (!response.ok) throw new (mayPass(response.status) ? Error : Refusal)(`it answered ${response.status}`);
    },
  };
}

function broker(url: URL): Receiver {
  const topic = unescape(url.pathname.slice(1)) || DEFAULT_TOPIC;
  const login = hasLogin(url) ? { username: unescape(url.username), password: unescape(url.password) } : {};
  let client: MqttClient | undefined;

  /** The client keeps no queue and never reconnects, since the outbox does both. */
  async function whileConnected(
    work: (client: MqttClient, signal: AbortSignal) => Promise<unknown>,
    limit: AbortSignal,
  ) {
    const [current, done] = [client!, new AbortController()];
    const closed = once(current as never, "close", done).then(() => Promise.reject(new Error("it hung up")));
    const timedOut = once(limit, "abort", done).then(() => limit.throwIfAborted());
    try {
      limit.throwIfAborted();
      await Promise.race([work(current, done.signal), closed, timedOut]);
    } catch (error) {
      current.end(true);
      client = undefined;
      throw error;
    } finally {
      for (const waiting of [closed, timedOut]) waiting.catch(() => {});
      done.abort();
    }
  }

  async function open(limit: AbortSignal): Promise<void> {
    if (client?.connected) return;
    const { connect } = (await import("mqtt")).default;
    const tryVersion = (protocolVersion: 4 | 5) => {
      client?.end(true);
      client = connect(nameOf(url), { ...login, protocolVersion, reconnectPeriod: 0 }).on("error", () => {});
      return whileConnected((client, signal) => once(client as never, "connect", { signal }), limit);
    };
    // Only version 5 says when a topic is forbidden, but older brokers refuse it.
    await tryVersion(5).catch(() => tryVersion(4));
  }

  return {
    name: nameOf(url),
    open,
    async send(json, limit) {
      await open(limit);
      await whileConnected((client) => client.publishAsync(topic, json, { qos: 1 }), limit);
    },
    close: async () => client?.endAsync(true),
  };
}

export function receiverAt(address: string): Receiver {
  const url = new URL(address);
  return url.protocol.startsWith("mqtt") ? broker(url) : webhook(url);
}
