"""NVIDIA's own client, which knows nothing of Utterly and never retries."""

import json
from concurrent.futures import Future

import numpy as np
from tritonclient import grpc


class Stock(grpc.InferenceServerClient):
    def send(self, model, outputs=(), parameters=None, **tensors):
        """A future of the answer. Each tensor is a list of strings or bytes, or a list of rows."""
        inputs = []
        for name, elements in tensors.items():
            array = np.atleast_2d(np.array(elements, object))
            inputs.append(grpc.InferInput(name, list(array.shape), "BYTES"))
            inputs[-1].set_data_from_numpy(array)
        answer = Future()

        def done(result, error):
            answer.set_exception(error) if error else answer.set_result(result)

        named = list(map(grpc.InferRequestedOutput, outputs))
        self.async_infer(
            model, inputs, done, outputs=named, client_timeout=120, parameters=parameters
        )
        return answer


def tensors_of(call):
    return {
        "speaker": [utterance.speaker for utterance in call.utterances],
        "text": [utterance.text for utterance in call.utterances],
    }


def result_of(answer):
    return json.loads(answer.result().as_numpy("result")[0, 0])


def status_of(answer):
    error = answer.exception()
    return error.status().removeprefix("StatusCode.") if error else "OK"
