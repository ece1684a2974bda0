// A detector with one kind of fault in one frame of 20: faults KIND SHORTEST_MS LONGEST_MS FRAMES.

#include <lateframe.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

using Clock = std::chrono::steady_clock;
using Length = std::chrono::microseconds;

namespace {

template <typename Work> void repeat(Length length, Work work) {
    for (const auto end = Clock::now() + length; Clock::now() < end;)
        work();
}

class Channel {
  public:
    void send(Length value) {
        const std::scoped_lock lock(mutex_);
        values_.push_back(value);
        ready_.notify_one();
    }

    Length receive() {
        std::unique_lock lock(mutex_);
        ready_.wait(lock, [this] { return !values_.empty(); });
        const Length value = values_.front();
        values_.pop_front();
        return value;
    }

  private:
    std::mutex mutex_;
    std::condition_variable ready_;
    std::deque<Length> values_;
};

// Its result keeps each caller from ending in a jump, which would leave that out of the stack.
[[gnu::noinline]] unsigned rank() {
    std::vector<unsigned> scores(1000);
    std::generate(scores.begin(), scores.end(),
                  std::minstd_rand(Clock::now().time_since_epoch().count()));
    std::sort(scores.begin(), scores.end());
    return scores.front();
}

[[gnu::noinline]] void decode_tile() {
    LATEFRAME_SPAN(span, "decode_tile");
    repeat(Length(1000), rank);
    lateframe_end_span(span);
}

[[gnu::noinline]] void rebuild_index(Length length) { repeat(length, rank); }

[[gnu::noinline]] void grow_buffer(Length length) {
    repeat(length, [] {
        constexpr size_t len = 1 << 20;
        void *buffer =
            mmap(nullptr, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < len; at += 4096)
            static_cast<volatile char *>(buffer)[at] = 1;
        munmap(buffer, len);
    });
}

[[gnu::noinline]] void back_off(Length length) { std::this_thread::sleep_for(length); }

[[gnu::noinline]] void upload_batch(Length length) {
    if (length.count() % 2 == 0)
        std::this_thread::sleep_for(length);
    if (length.count() % 2 == 1)
        repeat(length, rank);
}

[[gnu::noinline]] unsigned lookup(std::mutex &results) {
    const std::scoped_lock lock(results);
    return rank();
}

bool ask(int socket, Length length) { return write(socket, &length, sizeof length) > 0; }

[[gnu::noinline]] bool fetch_labels(int socket, Length length) {
    return ask(socket, length) && read(socket, &length, 1) > 0;
}

void help(int socket, bool sleeps) {
    prctl(PR_SET_NAME, "helper");
    for (Length length{}; read(socket, &length, sizeof length) > 0;) {
        if (sleeps)
            back_off(length);
        if (!sleeps)
            repeat(length, rank);
        if (write(socket, "!", 1) < 0)
            break;
    }
    _exit(0);
}

template <typename Work> void start(const char *name, Work work) {
    std::thread([=] {
        prctl(PR_SET_NAME, name);
        while (true)
            work();
    }).detach();
}

} // namespace

// It stands in for a driver's call that spins, on a machine with no accelerator.
extern "C" [[gnu::noinline]] void clFinish(Length length) {
    repeat(length, [] {});
}

int main(int count, char **arguments) {
    const std::vector<std::string> words(arguments, arguments + count);
    const std::string &kind = words.at(1);
    std::uniform_int_distribution lengths(1000 * std::stoi(words.at(2)),
                                          1000 * std::stoi(words.at(3)) + 1);
    std::minstd_rand random(getpid());
    if (kind == "preempted") {
        cpu_set_t one{};
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof one, &one);
    }
    std::array<int, 2> sockets{};
    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data());
    if (fork() == 0 && close(sockets[0]) == 0)
        help(sockets[1], kind == "io");

    static std::mutex results;
    static std::array<Channel, 3> channels;
    start("uploader", [] {
        const Length length = channels[0].receive();
        const std::scoped_lock lock(results);
        channels[1].send(length);
        upload_batch(length);
    });
    start("ticker", [] { back_off(Length(10000)); });
    start("writer", [] { channels[2].receive(); });
    const sched_param none{};
    if (kind == "preempted")
        sched_setscheduler(0, SCHED_IDLE, &none);

    const lateframe_run_t *run = lateframe_new_run("camera", 5000000);
    for (int at = 0; at < std::stoi(words.at(4)); at++) {
        const Length length(at % 20 == 10 ? lengths(random) : 0);
        const std::string fault = length.count() > 0 ? kind : "";
        if (fault == "lock")
            channels[0].send(length + Length(1000));
        if (fault == "lock")
            channels[1].receive();
        const lateframe_frame_t frame = lateframe_begin_frame(run);
        LATEFRAME_STAGE(stage, "track", frame);
        lateframe_argument_uint(stage, "boxes",
                                20 + random() % 10 + (kind == "input" ? length.count() / 40 : 0));
        decode_tile();
        if (fault == "repeats")
            repeat(length, decode_tile);
        if (fault == "input" || fault == "code")
            rebuild_index(length);
        if (fault == "page_faults")
            grow_buffer(length);
        if (fault == "io")
            fetch_labels(sockets[0], length);
        if (fault == "sleep")
            back_off(length);
        if (fault == "device")
            clFinish(length);
        if (fault == "preempted" || fault == "throttled")
            ask(sockets[0], length);
        lookup(results);
        repeat(Length(1000), rank);
        lateframe_end_span(stage);
        lateframe_finish_frame(frame);
        channels[2].send(length);
        back_off(Length(3000));
    }
    _exit(0);
}
