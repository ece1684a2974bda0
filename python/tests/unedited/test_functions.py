import sys

import pytest
from conftest import COMMAND, MS, Recorded, run
from programs import counts, late_frames, python, record, recorded, told, write

PIPELINE = """
    import time
    from steps import Model, resize

    def stall():
        time.sleep(1)

    def process(number):
        resize(number)
        Model().infer()
        if number == 20:
            stall()

    for number in range(30):
        process(number)
"""
STEPS = """
    import time

    def resize(image):
        time.sleep(0.001)

    class Model:
        def infer(self):
            time.sleep(0.002)
"""
FLAGS = "--stage-function steps:resize --stage-function steps:Model.infer --deadline 200ms"


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("__main__", ["app.py"]),
        ("app", ["app.py"]),
        ("app", ["-m", "app"]),
        ("app", ["-c", "import app"]),
    ],
)
def test_functions_are_frames_and_stages_with_no_lateframe_installed(tmp_path, module, arguments):
    write(tmp_path, app=PIPELINE, steps=STEPS)
    assert run([python(), "-c", "import lateframe"], tmp_path).returncode == 1
    ran = record(tmp_path, f"--frame-function {module}:process {FLAGS}", *arguments)
    assert ran.returncode == 0 and "never" not in ran.stderr, ran.stderr
    trace = Recorded(tmp_path / "trace.lft")
    assert counts(trace, "stages") == {"process": 30, "resize": 30, "Model.infer": 30}
    (late,) = (it for it in late_frames(trace) if it["id"] == 20)
    assert told(late) == ("sleep", "stall") and late["latency_ns"] > 999 * MS
    trace.assert_healthy()


KINDS = '''
    import asyncio, functools, inspect, pickle, sys, traceback, warnings

    routes = []

    def route(function):
        routes.append(function)
        return function

    @route
    async def coroutine(a, /, b: int = 2, *, c=3) -> int:
        """Its text."""
        await asyncio.sleep(0.002)
        return a + b + c

    def generator(count):
        for number in range(count):
            print((yield number))
        return "done"

    async def asynchronous():
        for number in range(3):
            yield number

    @functools.lru_cache
    def cached(number):
        return number

    def fails():
        warnings.warn("of the caller", stacklevel=2)
        raise KeyError(sorted(locals()))

    class Base:
        def method(self):
            return 1

    class Thing(Base):
        def method(self):
            return super().method() + 1

        @staticmethod
        def static(number):
            return number

    async def main():
        print(await asyncio.gather(*(routes[0](it) for it in range(3))))
        print([it async for it in asynchronous()])

    asyncio.run(main())
    steps = generator(2)
    print(next(steps), steps.send("sent"), list(steps), next(generator(5)))
    print(cached(1), cached(1), cached.cache_info(), Thing().method(), Thing().static(4))
    for it in coroutine, generator, asynchronous, cached, fails, Thing.method:
        print(inspect.signature(it), it.__name__, it.__doc__, pickle.loads(pickle.dumps(it)) is it)
        print(inspect.iscoroutinefunction(it), inspect.isgeneratorfunction(it))
    print(sys.gettrace(), sys.getprofile(), sys.path[1:])
    fails()
'''
NAMES = [
    "coroutine",
    "generator",
    "asynchronous",
    "cached",
    "fails",
    "Thing.method",
    "Thing.static",
]


@pytest.mark.parametrize("is_installed", [False, True])
@pytest.mark.parametrize("kind", ["frame", "stage"])
def test_the_program_is_as_it_is_alone(tmp_path, kind, is_installed):
    write(tmp_path, app=KINDS)
    program = [sys.executable if is_installed else python(), "app.py"]
    flags = [f"--{kind}-function=app:{name}" for name in NAMES]
    alone, ran = run(program, tmp_path), run([COMMAND, "record", *flags, "--", *program], tmp_path)
    assert (ran.returncode, ran.stdout) == (1, alone.stdout)
    assert ran.stderr.startswith(alone.stderr) and "KeyError: []" in alone.stderr
    trace = Recorded(tmp_path / "trace.lft")
    assert set(counts(trace, "spans")) == set(NAMES)
    if kind == "frame":
        assert counts(trace, "runs", "count", "dropped", "cancelled") == {
            "coroutine": (3, 0, 0),
            "generator": (1, 0, 1),
            "asynchronous": (1, 0, 0),
            "cached": (2, 0, 0),
            "fails": (0, 1, 0),
            "Thing.method": (1, 0, 0),
            "Thing.static": (1, 0, 0),
        }
        gaps = {it["run"]: it["gap"]["count"] for it in trace.report["milestones"]}
        assert gaps == {"generator": 1, "asynchronous": 2}


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_are_recorded(tmp_path, method):
    source = f"""
        import multiprocessing

        def twice(number):
            yield from (number, number)

        def work(number):
            return sum(twice(number))

        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(sum(pool.map(work, range(40), 1)))
        """
    write(tmp_path, app=source)
    trace, output = recorded(tmp_path, "--frame-function __main__:work --stage-function app:twice")
    assert (output, counts(trace, "runs")) == ("1560\n", {"work": 40})
    assert counts(trace, "stages")["twice"] == 120


def test_the_programs_own_sitecustomize_runs(tmp_path):
    (tmp_path / "own").mkdir()
    write(tmp_path / "own", sitecustomize="import builtins\nbuiltins.value = 7")
    write(
        tmp_path,
        app="import sitecustomize\ndef f(): print(value, sitecustomize.builtins.value)\nf()",
    )
    ran = record(tmp_path, "--frame-function app:f", PYTHONPATH=str(tmp_path / "own"))
    assert ran.stdout == "7 7\n" and "Frames: 1 finished" in ran.stderr


def test_a_function_that_never_appears_is_told_with_the_nearest_names(tmp_path):
    write(tmp_path, app=PIPELINE, steps=STEPS)
    flags = "--frame-function app:proces --stage-function steps:infer --stage-function step:resize"
    ran = record(tmp_path, f"{flags} --stage-function steps:Model")
    assert ran.returncode == 0
    for words in [
        "app:proces never appeared; the nearest names: __main__:process",
        "steps:infer never appeared; the nearest names: steps:Model.infer",
        "step:resize never appeared; the nearest names: steps:resize",
        "steps:Model is not recorded: it is a class",
    ]:
        assert words in ran.stderr
    assert "such as app:process" in record(tmp_path, "--frame-function process").stderr


def test_with_nothing_recognised_it_gives_a_command_that_works(tmp_path):
    write(tmp_path, app=PIPELINE, steps=STEPS)
    (line,) = (it for it in record(tmp_path, "--python").stderr.splitlines() if "try: " in it)
    assert run([COMMAND, *line.split("try: lateframe ")[1].split()], tmp_path).returncode == 0
    trace = Recorded(tmp_path / "trace.lft")
    assert counts(trace, "runs") == {"process": 30} and "resize" in counts(trace, "stages")


def test_an_unknown_version_of_a_library_is_left_alone_and_told(tmp_path):
    write(
        tmp_path,
        app="import cv2\nprint(cv2.VideoCapture())",
        cv2="__version__ = '9.0'\nVideoCapture = int",
    )
    ran = record(tmp_path, "--python")
    assert (ran.returncode, ran.stdout) == (0, "0\n")
    assert "cv2 is not recorded, since lateframe does not know version 9.0 of it" in ran.stderr


def test_an_interpreter_that_ignores_the_environment_is_told(tmp_path):
    assert "-I, -E or -S" in record(tmp_path, "--python", "-I", "-c", "pass").stderr


def test_an_adapter_is_loaded_only_with_its_library(tmp_path):
    write(tmp_path, app="import sys\nprint(*sys.modules)")
    loaded = record(tmp_path, "--python").stdout.split()
    assert "lateframe" in loaded
    assert not {"asyncio", "inspect", "ssl", "lateframe._unedited.adapters.torch"} & set(loaded)


def test_a_decorated_or_inherited_function_is_timed_as_itself(tmp_path):
    source = """
        import asyncio, functools, time

        def logged(function):
            return functools.wraps(function)(lambda *args: function(*args))

        @logged
        async def answer():
            await asyncio.sleep(0.05)

        @logged
        def words():
            time.sleep(0.05)
            yield

        class Base:
            def run(self):
                time.sleep(0.05)

        class Own(Base):
            pass

        asyncio.run(answer()), list(words()), Own().run(), Base().run()
        """
    write(tmp_path, app=source)
    trace, _ = recorded(
        tmp_path, " ".join(f"--frame-function=app:{it}" for it in ("answer", "words", "Own.run"))
    )
    assert counts(trace, "runs") == {"answer": 1, "words": 1, "Own.run": 1}
    assert trace.report["frames"]["latency"]["min_ns"] > 49 * MS


def test_the_programs_own_modules_and_unrecorded_workers_are_as_they_are_alone(tmp_path):
    source = """
        import opcode, multiprocessing, os
        from concurrent.futures import ProcessPoolExecutor

        def process():
            os.environ["PYTHONPATH"] = ""
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(opcode.answer, pool.submit(abs, -2).result())

        if __name__ == "__main__":
            process()
        """
    write(tmp_path, app=source, opcode="answer = 1")
    assert recorded(tmp_path, "--frame-function app:process")[1] == "1 2\n"
