import pytest
from programs import counts, late_frames, recorded, told, write

LITERT = """
    import flatbuffers, numpy
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter

    def made(kind, **fields):
        it = kind()
        vars(it).update(fields)
        return it

    tensors = [made(schema.TensorT, shape=[1, 4], name=it) for it in "xy"]
    relu = made(schema.OperatorT, inputs=[0], outputs=[1])
    graph = made(schema.SubGraphT, tensors=tensors, inputs=[0], outputs=[1], operators=[relu])
    code = made(schema.OperatorCodeT, builtinCode=19, deprecatedBuiltinCode=19)
    model = made(schema.ModelT, version=3, subgraphs=[graph], operatorCodes=[code])
    model.buffers, builder = [schema.BufferT()], flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    open("relu.tflite", "wb").write(builder.Output())

    interpreter = Interpreter(model_path="relu.tflite")
    interpreter.allocate_tensors()
    for _ in range(20):
        interpreter.set_tensor(0, numpy.float32([[-1, 2, -3, 4]]))
        interpreter.invoke()
    print(interpreter.get_tensor(1).sum())
"""


def test_each_invocation_of_litert_is_a_frame(tmp_path):
    write(tmp_path, app=LITERT)
    trace, output = recorded(tmp_path)
    assert (output, counts(trace, "runs")) == ("6.0\n", {"relu.tflite": 20})


TORCH = """
    import pickle, time, torch

    def fetch_weights():
        time.sleep(1)

    class Detector(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU())

        def forward(self, image, stalls=False):
            if stalls:
                fetch_weights()
            return self.layers(image)

    model, image = pickle.loads(pickle.dumps(Detector())), torch.ones(1, 8)
    for number in range(30):
        start = time.monotonic_ns()
        model(image, stalls=number == 20)
        if number == 20:
            print(time.monotonic_ns() - start)
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    assert torch.equal(compiled(image), torch.fx.symbolic_trace(model.layers)(image))
"""


def test_a_named_function_can_still_be_compiled(tmp_path):
    source = """
        import torch

        def scale(image):
            return image * 2

        print(torch.compile(lambda it: scale(it) + 1, backend="eager", fullgraph=True)(torch.ones(1)))
        scale(1)
        """
    write(tmp_path, app=source)
    trace, output = recorded(tmp_path, "--frame-function app:scale")
    assert (output, counts(trace, "runs")) == ("tensor([3.])\n", {"scale": 1})


def test_only_the_outermost_module_of_pytorch_is_a_stage(tmp_path):
    write(tmp_path, app=TORCH)
    trace, output = recorded(tmp_path, "--python --deadline 250ms")
    assert counts(trace, "runs")["Detector"] == 30 and "Linear" not in counts(trace, "spans")
    (late,) = (it for it in late_frames(trace) if (it["run"], it["id"]) == ("Detector", 20))
    assert told(late) == ("sleep", "fetch_weights")
    assert late["latency_ns"] == pytest.approx(int(output), rel=0.1)


GENERATE = """
    import time, torch
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_layer=1, n_head=2, n_embd=16)).eval()

    def moderate(ids, scores):
        if (number, ids.shape[1]) == (12, 10):
            time.sleep(1)
        return scores

    for number in range(16):
        prompt = torch.ones(1, 7, dtype=int)
        model.generate(prompt, min_new_tokens=5, max_new_tokens=5, logits_processor=[moderate])
"""


def test_each_generate_is_a_frame_with_its_tokens(tmp_path):
    write(tmp_path, app=GENERATE)
    trace, _ = recorded(tmp_path, "--python --deadline 500ms")
    assert counts(trace, "stages") == {"generate": 16, "prefill": 16, "decode": 64}
    (tokens,) = trace.report["milestones"]
    assert (tokens["first"]["count"], tokens["gap"]["count"]) == (16, 64)
    (late,) = (it for it in late_frames(trace) if it["id"] == 12)
    assert (told(late), late["attributes"]) == (("sleep", "moderate"), {"prompt_tokens": 7})
