//! The macros, which give each literal name a static [`Name`](crate::Name).

/// Begins a span, which ends when the returned guard is dropped.
///
/// Arguments are evaluated only if the span is being recorded.
///
/// ```
/// let _span = lateframe::span!("resize");
/// let _span = lateframe::span!("tile", index = 3, scale = 0.5, kind = "edge");
/// let layer = format!("conv_{}", 5);
/// let _span = lateframe::span!(layer);
/// ```
#[macro_export]
macro_rules! span {
    ($name:literal $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__with_arguments!($crate::span($crate::__name!($name)) $(, $key = $value)*)
    };
    ($name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__with_arguments!($crate::span(&$name) $(, $key = $value)*)
    };
}

/// Begins a span that works on a [`Frame`](crate::Frame). What nests inside belongs to that frame.
///
/// ```
/// # let frame = lateframe::Run::new("camera").begin_frame();
/// let _stage = lateframe::stage!("inference", frame, model = "yolo");
/// ```
#[macro_export]
macro_rules! stage {
    ($name:literal, $frame:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__with_arguments!($crate::stage($crate::__name!($name), $frame) $(, $key = $value)*)
    };
    ($name:expr, $frame:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__with_arguments!($crate::stage(&$name, $frame) $(, $key = $value)*)
    };
}

/// Begins a span without a guard. [`end`](crate::end) ends it, on the same thread.
///
/// ```
/// lateframe::begin!("decode");
/// lateframe::end();
/// ```
#[macro_export]
macro_rules! begin {
    ($name:literal $(,)?) => {
        $crate::begin($crate::__name!($name))
    };
    ($name:expr $(,)?) => {
        $crate::begin(&$name)
    };
}

/// Records a named instant.
///
/// ```
/// lateframe::marker!("model swapped");
/// ```
#[macro_export]
macro_rules! marker {
    ($name:literal $(,)?) => {
        $crate::marker($crate::__name!($name))
    };
    ($name:expr $(,)?) => {
        $crate::marker(&$name)
    };
}

/// Notes that a [`Frame`](crate::Frame) has reached a [milestone](crate::Frame::milestone).
///
/// ```
/// # let frame = lateframe::Run::new("chat").begin_frame();
/// lateframe::milestone!("token", frame);
/// ```
#[macro_export]
macro_rules! milestone {
    ($name:literal, $frame:expr $(,)?) => {
        $crate::Frame::milestone($frame, $crate::__name!($name))
    };
    ($name:expr, $frame:expr $(,)?) => {
        $crate::Frame::milestone($frame, &$name)
    };
}

/// Records a counter's value, which is evaluated only while recording.
///
/// ```
/// lateframe::counter!("queue depth", 3);
/// lateframe::counter!("score", 0.93);
/// ```
#[macro_export]
macro_rules! counter {
    ($name:literal, $value:expr $(,)?) => {
        $crate::counter!(*$crate::__name!($name), $value)
    };
    ($name:expr, $value:expr $(,)?) => {
        if $crate::is_recording() {
            $crate::counter(&$name, $value)
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __name {
    ($text:expr) => {{
        static NAME: $crate::Name = $crate::Name::new_static($text);
        &NAME
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __with_arguments {
    ($span:expr) => {
        $span
    };
    ($span:expr $(, $key:ident = $value:expr)+) => {{
        let span = $span;
        if span.is_recorded() {
            $(span.argument($crate::__name!(::core::stringify!($key)), $value);)+
        }
        span
    }};
}
