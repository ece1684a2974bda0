// Scope guards for spans and stages. Include lateframe.hpp, and not this.
#ifndef LATEFRAME_SPANS_HPP
#define LATEFRAME_SPANS_HPP

#include <type_traits>
#include <vector>

#include "frames.hpp"

namespace lateframe {

// Ends with its scope, which must be on the thread that began it. Text is hashed at each call; a
// lateframe_name_t, which the macros below make, only once.
class Span {
  public:
    explicit Span(detail::Text name) noexcept : span_(lateframe_begin_span_text(name.c_str)) {}
    explicit Span(lateframe_name_t &name) noexcept : span_(lateframe_begin_span(&name)) {}
    Span(Span &&other) noexcept : span_(other.span_) { other.span_ = {}; }
    Span &operator=(Span &&) = delete;
    ~Span() { end(); }

    // Ends it early.
    void end() noexcept {
        if (span_.private_ != 0) {
            lateframe_end_span(span_);
            span_ = {};
        }
    }

    // Each attaches a value.
    template <typename Number>
    typename std::enable_if<std::is_arithmetic<Number>::value>::type
    argument(detail::Text key, Number value) const noexcept {
        if (std::is_same<Number, bool>::value) {
            lateframe_argument_bool(span_, key.c_str, static_cast<bool>(value));
        } else if (std::is_floating_point<Number>::value) {
            lateframe_argument_double(span_, key.c_str, static_cast<double>(value));
        } else if (std::is_signed<Number>::value) {
            lateframe_argument_int(span_, key.c_str, static_cast<std::int64_t>(value));
        } else {
            lateframe_argument_uint(span_, key.c_str, static_cast<std::uint64_t>(value));
        }
    }
    void argument(detail::Text key, detail::Text value) const noexcept {
        lateframe_argument_string(span_, key.c_str, value.c_str);
    }

  protected:
    explicit Span(lateframe_span_t span) noexcept : span_(span) {}

  private:
    lateframe_span_t span_;
};

// A span that works on a frame, or on a batch of them. What nests inside belongs to those.
class Stage : public Span {
  public:
    Stage(detail::Text name, Frame frame) noexcept
        : Span(lateframe_begin_stage_text(name.c_str, frame)) {}
    Stage(lateframe_name_t &name, Frame frame) noexcept
        : Span(lateframe_begin_stage(&name, frame)) {}
    Stage(detail::Text name, const std::vector<Frame> &frames) noexcept
        : Span(lateframe_begin_batch_text(name.c_str, frames.data(), frames.size())) {
        static_assert(sizeof(Frame) == sizeof(lateframe_frame_t), "a batch is read as C's frames");
    }
};

} // namespace lateframe

// A span or a stage from here to the end of the scope.
#define LATEFRAME_SCOPED_SPAN(literal) \
    const ::lateframe::Span LATEFRAME_GUARD_(__LINE__)(LATEFRAME_KEPT_(literal))
#define LATEFRAME_SCOPED_STAGE(literal, frame) \
    const ::lateframe::Stage LATEFRAME_GUARD_(__LINE__)(LATEFRAME_KEPT_(literal), frame)

#define LATEFRAME_GUARD_(number) LATEFRAME_JOIN_(lateframe_guard_, number)
#define LATEFRAME_JOIN_(first, second) first##second
#define LATEFRAME_KEPT_(literal)                                              \
    ([]() -> lateframe_name_t & {                                             \
        static lateframe_name_t lateframe_name_ = LATEFRAME_NAME("" literal); \
        return lateframe_name_;                                               \
    }())

#endif
