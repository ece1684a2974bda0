// Runs, frames and kernel invocations. Include lateframe.hpp, and not this.
#ifndef LATEFRAME_FRAMES_HPP
#define LATEFRAME_FRAMES_HPP

#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <type_traits>

#include "latency.h"

namespace lateframe {

namespace detail {

struct Free {
    void operator()(lateframe_run_t *run) const { lateframe_free_run(run); }
    void operator()(lateframe_session_t *session) const { lateframe_free_session(session); }
    void operator()(lateframe_profiler_t *profiler) const { lateframe_free_profiler(profiler); }
    void operator()(const lateframe_report_t *report) const { lateframe_free_report(report); }
    void operator()(char *text) const { lateframe_free_text(text); }
};

template <typename Handle> using Owned = std::unique_ptr<Handle, Free>;

// A parameter that takes either kind of string, and copies neither.
struct Text {
    Text(const char *text) : c_str(text) {}
    Text(const std::string &text) : c_str(text.c_str()) {}
    const char *c_str;
};

// Anything below zero is no deadline, as zero is.
inline std::uint64_t deadline_ns(std::chrono::nanoseconds time) noexcept {
    return time.count() > 0 ? static_cast<std::uint64_t>(time.count()) : 0;
}

} // namespace detail

// CLOCK_MONOTONIC, on which sensor and kernel times are given.
inline std::uint64_t now_ns() noexcept { return lateframe_now_ns(); }

// A plain value: copy it to wherever the frame goes. By default it is no frame.
struct Frame : lateframe_frame_t {
    Frame() noexcept : lateframe_frame_t() {}
    Frame(lateframe_frame_t frame) noexcept : lateframe_frame_t(frame) {}

    // It is now ready for that stage, and waits on `resource` until the stage begins.
    void ready_for(detail::Text stage, detail::Text resource) const noexcept {
        lateframe_ready_for(*this, stage.c_str, resource.c_str);
    }
    // It has reached a point such as a token, as it may many times.
    void milestone(detail::Text name) const noexcept {
        lateframe_milestone_text(*this, name.c_str);
    }
    void milestone(lateframe_name_t &name) const noexcept { lateframe_milestone(*this, &name); }
    // Gives it a deadline of its own, from its begin, in place of its run's.
    void set_deadline(std::chrono::nanoseconds deadline) const noexcept {
        lateframe_set_deadline(*this, detail::deadline_ns(deadline));
    }

    // Each describes it, at any time before its end. A number wider than 64 bits does not compile.
    template <typename Number>
    typename std::enable_if<std::is_arithmetic<Number>::value &&
                            sizeof(Number) <= sizeof(std::uint64_t)>::type
    attribute(detail::Text key, Number value) const noexcept {
        if (std::is_same<Number, bool>::value) {
            lateframe_attribute_bool(*this, key.c_str, static_cast<bool>(value));
        } else if (std::is_floating_point<Number>::value) {
            lateframe_attribute_double(*this, key.c_str, static_cast<double>(value));
        } else if (std::is_signed<Number>::value) {
            lateframe_attribute_int(*this, key.c_str, static_cast<std::int64_t>(value));
        } else {
            lateframe_attribute_uint(*this, key.c_str, static_cast<std::uint64_t>(value));
        }
    }
    void attribute(detail::Text key, detail::Text value) const noexcept {
        lateframe_attribute_string(*this, key.c_str, value.c_str);
    }

    void finish() const noexcept { lateframe_finish_frame(*this); }
    // Ends it as given up by whoever asked for it. Within its deadlines that is no miss.
    void cancel() const noexcept { lateframe_cancel_frame(*this); }
    // Ends it as dropped: it will have no result.
    void discard(detail::Text reason) const noexcept {
        lateframe_discard_frame(*this, reason.c_str);
    }
};

// Work on an accelerator, with times from now_ns.
struct KernelInvocation {
    std::uint64_t start_ns = 0;
    std::uint64_t end_ns = 0;
    std::string backend; // The processor. "Memcpy" makes it a copy.
    std::string phase;
    std::int32_t physical_input_index = -1;
    std::int32_t output_slot = -1;
    std::int64_t frame_id = -1;
    std::uint32_t request_id = 0;
    std::uint32_t bytes = 0;
    std::string kernel_name;
    std::string stage_name;
    std::string in_segment;
    std::string out_segment;
    std::string run{}; // In a report, the name of its run.

    // Whether it ends before it starts. Such a one is in no aggregate.
    bool is_backward() const noexcept { return end_ns < start_ns; }
    // Negative if it is backward.
    double duration_ms() const noexcept {
        return is_backward() ? -static_cast<double>(start_ns - end_ns) / 1e6
                             : static_cast<double>(end_ns - start_ns) / 1e6;
    }
};

namespace detail {

inline lateframe_invocation_t to_c(const KernelInvocation &it) {
    return {it.start_ns,
            it.end_ns,
            it.backend.c_str(),
            it.phase.c_str(),
            it.physical_input_index,
            it.output_slot,
            it.frame_id,
            it.request_id,
            it.bytes,
            it.kernel_name.c_str(),
            it.stage_name.c_str(),
            it.in_segment.c_str(),
            it.out_segment.c_str(),
            it.run.c_str()};
}

} // namespace detail

// One running pipeline: a named series of frames. Threads may share it.
class Run {
  public:
    Run() : Run("run") {}
    // A frame that takes longer than the deadline is late. By default there is none.
    explicit Run(detail::Text name, std::chrono::nanoseconds deadline = {})
        : handle_(lateframe_new_run(name.c_str, detail::deadline_ns(deadline))) {}
    // Stands for the newest run of this name that another process or library has started.
    static Run join(detail::Text name) {
        return Run(detail::Owned<lateframe_run_t>(lateframe_join_run(name.c_str)));
    }

    // Gives a milestone deadlines: from the frame's begin to the first, and from each to the next.
    // Call it before the run is used or shared.
    void set_milestone_deadlines(detail::Text name, std::chrono::nanoseconds first,
                                 std::chrono::nanoseconds gap = {}) noexcept {
        lateframe_set_milestone_deadlines(handle_.get(), name.c_str, detail::deadline_ns(first),
                                          detail::deadline_ns(gap));
    }

    // Begins the next frame: now, or at a past time. Ids count from 0.
    Frame begin_frame(std::uint64_t sensor_ns = 0) const noexcept {
        return lateframe_begin_frame_at(handle(), sensor_ns);
    }
    // The same, with an id of your own.
    Frame begin_own_frame(std::uint64_t id, std::uint64_t sensor_ns = 0) const noexcept {
        lateframe_begin_own_frame(frame(id), sensor_ns);
        return frame(id);
    }
    // The frame with that id. It is not begun by this.
    Frame frame(std::uint64_t id) const noexcept { return lateframe_frame(handle(), id); }
    // Marks the frames begun so far as warm-up, for its profilers and for a recording.
    void end_warmup() const noexcept { lateframe_end_warmup(handle()); }
    // Gives it to the run's profilers, and to a recording.
    void record(const KernelInvocation &invocation) const noexcept {
        const lateframe_invocation_t plain = detail::to_c(invocation);
        lateframe_record_invocation(handle(), &plain);
    }

    const lateframe_run_t *handle() const noexcept { return handle_.get(); }

  private:
    explicit Run(detail::Owned<lateframe_run_t> handle) : handle_(std::move(handle)) {}

    detail::Owned<lateframe_run_t> handle_;
};

// Finishes a frame at the end of a scope, or discards it if an exception ends the scope.
class ScopedFrame {
  public:
    explicit ScopedFrame(const Run &run) noexcept : frame_(run.begin_frame()) {}
    // Takes over a frame that has begun, on any thread.
    explicit ScopedFrame(Frame frame) noexcept : frame_(frame) {}
    ScopedFrame(const ScopedFrame &) = delete;
    ScopedFrame &operator=(const ScopedFrame &) = delete;
    ~ScopedFrame() { in_flight() > exceptions_ ? frame_.discard("exception") : frame_.finish(); }

    operator Frame() const noexcept { return frame_; }
    std::uint64_t id() const noexcept { return frame_.id; }
    const Frame *operator->() const noexcept { return &frame_; }
    void discard(detail::Text reason) noexcept { release().discard(reason); }
    void cancel() noexcept { release().cancel(); }
    // Hands the frame on, for someone else to end.
    Frame release() noexcept {
        const Frame frame = frame_;
        frame_.run = 0;
        return frame;
    }

  private:
#ifdef __cpp_lib_uncaught_exceptions
    static int in_flight() noexcept { return std::uncaught_exceptions(); }
#else
    static int in_flight() noexcept { return std::uncaught_exception() ? 1 : 0; }
#endif

    Frame frame_;
    int exceptions_ = in_flight();
};

} // namespace lateframe

#endif
