"""A frame follows its work through executors and generators."""

import asyncio
import contextlib
import contextvars
from concurrent.futures import ThreadPoolExecutor

import lateframe
from conftest import COMMAND, Recorded, run, write_script


def frames_of(recorded, name):
    return [it.frame for it in recorded.named(name)]


def test_work_for_an_executor_is_of_the_frame_that_submitted_it(finish):
    service, own = lateframe.Run("service"), contextvars.ContextVar("own", default="unset")

    @lateframe.span("work")
    def work(_=None):
        return own.get()

    async def serve():
        with service.begin_frame(3):
            await asyncio.get_running_loop().run_in_executor(None, work)

    with ThreadPoolExecutor(1) as pool:
        own.set("set")
        with service.begin_frame(1):
            assert pool.submit(work).result() == "unset"
        pool.submit(work).result()
        with service.begin_frame(2):
            list(pool.map(work, range(2)))
    asyncio.run(serve())
    assert frames_of(finish(), "work") == [1, None, 2, 2, 3]


def test_it_follows_into_a_process_pool(tmp_path):
    source = """
        import lateframe
        from concurrent.futures import ProcessPoolExecutor

        def work():
            with lateframe.span("work"):
                pass

        if __name__ == "__main__":
            service = lateframe.Run("service")
            with ProcessPoolExecutor(1) as pool:
                for number in (4, 5):
                    with service.begin_frame(number):
                        pool.submit(work).result()
        """
    assert run([COMMAND, "record", "--", *write_script(tmp_path, source)], tmp_path).returncode == 0
    assert frames_of(Recorded(tmp_path / "trace.lft"), "work") == [4, 5]


def stream(frame):
    with frame:
        for _ in range(3):
            with lateframe.span("decode"):
                pass
            yield


def test_a_generator_keeps_its_frame_on_any_thread_and_in_any_context(finish):
    tokens = stream(lateframe.Run("chat").begin_frame(7))
    for _ in range(4):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(contextvars.copy_context().run, next, tokens, None).result()
    recorded = finish()
    assert frames_of(recorded, "decode") == [7] * 3 and recorded.report["frames"]["count"] == 1
    recorded.assert_healthy()


def test_generators_that_one_loop_steps_in_turn_each_keep_their_own(finish):
    chat = lateframe.Run("chat")
    streams = [stream(chat.begin_frame(number)) for number in (1, 2)]
    for _ in range(4):
        for tokens in streams:
            next(tokens, None)
    assert frames_of(finish(), "decode") == [1, 2] * 3
    assert lateframe.current_frame() is None


def test_the_frame_of_a_context_manager_is_its_users(finish):
    @contextlib.contextmanager
    def request(number):
        with lateframe.Run("chat").begin_frame(number):
            yield

    with request(9), lateframe.span("inside"):
        pass
    with lateframe.span("outside"):
        pass
    assert [it.frame for it in finish().spans] == [9, None]


def test_tasks_inside_a_generator_each_keep_their_own_frame(finish):
    service = lateframe.Run("service")

    async def serve(number):
        with service.begin_frame(number):
            await asyncio.sleep(0)
            return lateframe.current_frame().id

    async def main():
        return await asyncio.gather(*map(serve, range(3)))

    def answers():
        with service.begin_frame(9):
            yield asyncio.run(main())

    assert list(answers()) == [[0, 1, 2]]
