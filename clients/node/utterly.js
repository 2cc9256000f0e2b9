// A small client of Utterly's models. The contract is in docs/clients.md.

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { callOf, envelopeOf, outputsOf, plainOf, stepOf } from "./tensors.js";

const PROTO = fileURLToPath(new URL("../utterly_client/inference.proto", import.meta.url));
const { GRPCInferenceService } = grpc.loadPackageDefinition(loadSync(PROTO)).inference;
const UTTERANCES_A_REQUEST = 32;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2_000;
const RETRIES_TO_FIRST_CONNECT = 3; // a mistyped address should not take the whole timeout

export class Client {
  #stub;
  #metadata = new grpc.Metadata();
  #timeoutMs;
  #retries;
  #hasConnected = false;
  #model;
  #options;
  #withoutFront = new Set(); // the models of an older repository

  /**
   * `model`, `version` and `top` are as in the Python client. For TLS, pass
   * `credentials: grpc.credentials.createSsl(ca, key, certificate)`.
   */
  constructor(url, { model, version, top, credentials, token, timeoutMs = 120_000, retries } = {}) {
    this.#stub = new GRPCInferenceService(url, credentials ?? grpc.credentials.createInsecure(), {
      "grpc.max_receive_message_length": -1,
      // Over every replica that the name resolves to.
      "grpc.service_config": JSON.stringify({ loadBalancingConfig: [{ round_robin: {} }] }),
      // Find a restarted server soon.
      "grpc.initial_reconnect_backoff_ms": 100,
      "grpc.max_reconnect_backoff_ms": 1_000,
    });
    if (token) this.#metadata.set("triton-grpc-protocol-api-key", token);
    this.#timeoutMs = timeoutMs;
    this.#retries = retries;
    this.#model = model;
    this.#options = { version, top };
  }

  /** `utterances` are `{speaker, text}`. */
  async analyze(utterances) {
    return callOf(await this.#infer(this.#model ?? "calls", columns(utterances)), utterances);
  }

  async route(text, features = {}) {
    const inputs = { text: [text], features: [JSON.stringify(features)] };
    return JSON.parse((await this.#infer(this.#model ?? "tickets", inputs)).result);
  }

  /**
   * A live call of final utterances. The function that it returns adds one, and gives the call
   * with the utterances that were scored again. Await each before the next.
   */
  live() {
    const heard = [];
    let state = "";
    return async (utterance) => {
      const reply = await this.#advance(state, [utterance]).catch((error) => {
        if (error.code !== grpc.status.ALREADY_EXISTS) throw error;
        return this.#advance("", [...heard, utterance]); // the model has changed: start again
      });
      heard.push(utterance);
      state = reply.state;
      return reply.result;
    };
  }

  close() {
    this.#stub.close();
  }

  /** Sends the utterances in parts, as a busy server puts short updates first. */
  async #advance(state, utterances) {
    const scored = new Map();
    let result;
    for (let at = 0; at < utterances.length; at += UTTERANCES_A_REQUEST) {
      const part = columns(utterances.slice(at, at + UTTERANCES_A_REQUEST));
      const reply = await this.#infer(`${this.#model ?? "calls"}_live`, { state: [state], ...part });
      state = reply.next_state;
      result = stepOf(reply);
      for (const utterance of result.utterances) scored.set(utterance.index, utterance);
    }
    return { state, result: { ...result, utterances: [...scored.values()] } };
  }

  async #infer(model, tensors) {
    if (!this.#withoutFront.has(model)) {
      try {
        return outputsOf(await this.#send(envelopeOf(model, tensors, this.#options)));
      } catch (error) {
        if (mayPass(error) || !error.details?.includes("unknown model")) throw error;
      }
    }
    const outputs = outputsOf(await this.#send(plainOf(model, tensors, this.#options)));
    this.#withoutFront.add(model);
    return outputs;
  }

  async #send(request) {
    const deadline = Date.now() + this.#timeoutMs;
    for (let retry = 0; ; retry++) {
      try {
        const reply = await new Promise((resolve, reject) =>
          this.#stub.ModelInfer(request, this.#metadata, { deadline }, (error, response) =>
            error ? reject(error) : resolve(response),
          ),
        );
        this.#hasConnected = true;
        return reply;
      } catch (error) {
        const pause = pauseMs(retry);
        // The next attempt gets as long as the pause, or its timing out would hide this cause.
        if (retry >= this.#allowed(error) || Date.now() + 2 * pause > deadline) throw error;
        await sleep(pause);
      }
    }
  }

  #allowed(error) {
    if (!mayPass(error)) return 0;
    const cannotConnect = /No connection established|Name resolution failed/.test(error.details);
    const mistyped = cannotConnect && !this.#hasConnected;
    return this.#retries ?? (mistyped ? RETRIES_TO_FIRST_CONNECT : Infinity);
  }
}

/** Doubles up to a cap, with jitter so that callers do not all return at once. */
function pauseMs(retry) {
  return Math.min(FIRST_PAUSE_MS * 2 ** retry, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2);
}

/** A server that is stopping or crashing says many things, and only a model's own fault lasts. */
function mayPass({ code, details }) {
  if (code === grpc.status.INTERNAL || code === grpc.status.UNKNOWN) {
    return !details.includes("a fault: see the server's log");
  }
  if (code === grpc.status.NOT_FOUND) return details.includes("no available versions");
  if (code === grpc.status.UNAVAILABLE) return !details.includes("is restricted"); // a wrong token
  return code === grpc.status.CANCELLED;
}

function columns(utterances) {
  return { speaker: utterances.map((u) => u.speaker), text: utterances.map((u) => u.text) };
}
