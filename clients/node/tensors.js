// Calls to tensors, and binary answers to plain objects. The contract is in docs/clients.md.

import { encode } from "@msgpack/msgpack";

const BINARY_OUTPUTS = ["summary", "call_scores", "utterance_scores", "utterance_chosen"];
const SEPARATOR = Buffer.from([0xff]);

/** The request as the model's front takes it. Each input is a list of strings. */
export function envelopeOf(model, tensors, options) {
  const joined = (strings) =>
    Buffer.concat(strings.flatMap((string) => [SEPARATOR, Buffer.from(string)]).slice(1));
  const inputs = Object.fromEntries(
    Object.entries(tensors).map(([name, own]) => [name, own.length ? [joined(own)] : []]),
  );
  const content = encode({ inputs, options }, { ignoreUndefined: true });
  const scores = "speaker" in tensors && !options.top ? BINARY_OUTPUTS : ["result"];
  return {
    modelName: `${model}_front`,
    inputs: [{ name: "request", datatype: "UINT8", shape: [1, 1, content.length] }],
    rawInputContents: [content],
    outputs: ["state" in tensors ? ["next_state"] : [], scores].flat().map((name) => ({ name })),
  };
}

/** The same for an older repository, which has no fronts and may answer only in JSON. */
export function plainOf(model, tensors, options) {
  const inputs = Object.entries(tensors).map(([name, strings]) => {
    const contents = { bytesContents: strings.map((string) => Buffer.from(string)) };
    return { name, datatype: "BYTES", shape: [1, strings.length], contents };
  });
  const parameters = Object.entries(options)
    .filter(([, value]) => value !== undefined)
    .map(([name, own]) => [name, typeof own === "string" ? { stringParam: own } : { int64Param: own }]);
  return { modelName: model, inputs, parameters: Object.fromEntries(parameters) };
}

/** A BYTES output becomes a string, and any other an array of its rows. */
export function outputsOf({ outputs, rawOutputContents }) {
  const read = ({ datatype, shape }, content) => {
    if (datatype === "BYTES") return content.toString("utf8", 4);
    const [rows, width] = shape.slice(-2).map(Number);
    const at = (index) => (datatype === "FP32" ? content.readFloatLE(4 * index) : content[index]);
    return Array.from({ length: rows }, (_, row) =>
      Array.from({ length: width }, (_, column) => at(row * width + column)),
    );
  };
  return Object.fromEntries(outputs.map((own, i) => [own.name, read(own, rawOutputContents[i])]));
}

/** The same object as the JSON `result` of `calls`. */
export function callOf(outputs, utterances) {
  if (outputs.result) return JSON.parse(outputs.result);
  const [{ tokens }, call] = scored(outputs, (row) => ({ speaker: utterances[row].speaker }));
  return { id: null, tokens, ...call };
}

/** The same object as the JSON `result` of `calls_live`. */
export function stepOf(outputs) {
  if (outputs.result) return JSON.parse(outputs.result);
  const [{ causal, tokens }, call] = scored(outputs, (row, summary) => {
    const index = summary.first_index + row;
    return { index, settled: index < summary.settled };
  });
  return { causal, tokens, ...call };
}

function scored(outputs, fieldsOf) {
  const summary = JSON.parse(outputs.summary);
  const named = (names, scores) => Object.fromEntries(names.map((name, i) => [name, scores[i]]));
  const utterances = outputs.utterance_scores.map((scores, row) => ({
    ...fieldsOf(row, summary),
    labels: summary.utterance_labels.filter((_, column) => outputs.utterance_chosen[row][column]),
    scores: named(summary.utterance_labels, scores),
  }));
  const scores = named(summary.call_labels, outputs.call_scores[0]);
  const { labels, unfamiliar, model } = summary;
  return [summary, { labels, scores, unfamiliar, model, utterances }];
}
