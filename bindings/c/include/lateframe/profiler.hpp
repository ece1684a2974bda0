// The profiler that reports inside the process. Include lateframe.hpp, and not this.
#ifndef LATEFRAME_PROFILER_HPP
#define LATEFRAME_PROFILER_HPP

#include "convert.hpp"

namespace lateframe {

// A group of runs. A profiler that is attached to it follows those that are added later too.
class Session {
  public:
    // False if one of its profilers has no room for the run.
    bool add(const Run &run) const noexcept {
        return lateframe_add_run(handle(), run.handle()) == LATEFRAME_OK;
    }

    const lateframe_session_t *handle() const noexcept { return handle_.get(); }

  private:
    detail::Owned<lateframe_session_t> handle_{lateframe_new_session()};
};

struct LatencyProfilerOptions {
    bool capture_kernels = true;
    bool capture_memcpy = true;
    std::size_t ring_capacity = 8192; // The newest invocations to keep. Aggregates count them all.
    std::int64_t warmup_frames = 0;   // How many of each run's first frames to leave out.
};

// Follows the runs that it is attached to, on all threads, until it is destroyed.
class LatencyProfiler {
  public:
    using Options = LatencyProfilerOptions;

    explicit LatencyProfiler(Options o = Options()) {
        const lateframe_profiler_options_t options = {
            sizeof(lateframe_profiler_options_t), o.capture_kernels, o.capture_memcpy,
            o.ring_capacity,
            static_cast<std::uint64_t>(std::max<std::int64_t>(o.warmup_frames, 0))};
        handle_.reset(lateframe_new_profiler(&options));
    }
    LatencyProfiler(const LatencyProfiler &) = delete;
    LatencyProfiler &operator=(const LatencyProfiler &) = delete;
    ~LatencyProfiler() = default;

    // Each adds to what it follows.
    void attach(const Run &run) { note(lateframe_attach_run(handle_.get(), run.handle())); }
    void attach(const Session &session) {
        note(lateframe_attach_session(handle_.get(), session.handle()));
    }
    // Why an attach has failed, as it does past 64 profilers or 256 runs. Otherwise it is empty.
    const std::string &error() const noexcept { return error_; }

    // Forgets all so far, and leaves out the rest of the frames that are in flight.
    void mark_warmup_done() { lateframe_mark_warmup_done(handle_.get()); }

    // The invocations and their aggregates since the last call, and all else since the warm-up.
    Report finalize() {
        const detail::Owned<const lateframe_report_t> plain(lateframe_finalize(handle_.get()));
        Report report = plain ? detail::from_c(*plain) : Report();
        report.description = error_;
        return report;
    }

    static std::string to_text(const Report &report) {
        return detail::render(report, lateframe_report_to_text);
    }
    static std::string to_chrome_trace(const Report &report) {
        return detail::render(report, lateframe_report_to_chrome_trace);
    }

  private:
    void note(int status) {
        if (status != LATEFRAME_OK) {
            error_ = std::string("not attached: ") + lateframe_last_error();
        }
    }

    detail::Owned<lateframe_profiler_t> handle_;
    std::string error_;
};

} // namespace lateframe

#endif
