// The scope guards of lateframe.hpp. The trace that this leaves is what is checked.
#include <lateframe.hpp>

#include <stdexcept>

int main() {
    const lateframe::Run run(std::string("camera"), std::chrono::seconds(20));
    run.begin_frame().finish();
    run.end_warmup();
    {
        const lateframe::ScopedFrame frame(run);
        LATEFRAME_SCOPED_STAGE("preprocess", frame);
        LATEFRAME_SCOPED_SPAN("resize");
        lateframe::Span span(std::string("argu") + "ments");
        span.argument("int", -3);
        span.argument("uint", UINT64_MAX);
        span.argument("double", 0.5F);
        span.argument("bool", true);
        span.argument("string", "edge");
        lateframe::Span moved(std::move(span));
        moved.end();
    }
    try {
        const lateframe::ScopedFrame frame(run);
        const lateframe::Stage stage("throws", frame);
        throw std::runtime_error("on purpose");
    } catch (const std::runtime_error &) {
        lateframe::ScopedFrame(run).discard("queue full");
    }
    const std::vector<lateframe::Frame> batch = {
        lateframe::ScopedFrame(run).release(), lateframe::Run::join("camera").begin_own_frame(412)};
    batch[0].ready_for("batch", "input queue");
    lateframe::Stage("batch", batch).end();
    for (const lateframe::Frame frame : batch) {
        const lateframe::ScopedFrame finishes(frame);
    }
}
