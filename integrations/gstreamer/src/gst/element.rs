//! What is asked of an element.

use super::{Buffer, Object, abi, field, text};

#[derive(Clone, Copy)]
pub(crate) struct Element(pub(crate) Object);

impl Element {
    pub(crate) fn is_sink(self) -> bool {
        field!(self.0, abi::Object, flags) & abi::ELEMENT_IS_SINK != 0 || !self.may_have_outputs()
    }

    /// A demuxer has none until it has seen its input, but has a template for them.
    fn may_have_outputs(self) -> bool {
        // SAFETY: the list and its templates last as long as the element's class.
        unsafe {
            let first = (self.0.core.gst_element_get_pad_template_list)(self.0.raw).as_ref();
            let mut all = std::iter::successors(first, |it| it.next.as_ref());
            self.outputs() > 0
                || all
                    .any(|it| (*it.data.cast::<abi::PadTemplate>()).direction == abi::PAD_IS_OUTPUT)
        }
    }

    pub(crate) fn is_playing(self) -> bool {
        field!(self.0, abi::Element, state) == abi::PLAYING
    }

    pub(crate) fn inputs(self) -> u16 {
        field!(self.0, abi::Element, inputs)
    }

    pub(crate) fn outputs(self) -> u16 {
        field!(self.0, abi::Element, outputs)
    }

    /// How long ago its clock passed this running time.
    pub(crate) fn ns_since(self, running: i64) -> Option<i64> {
        let Object { core, raw } = self.0;
        let clock = self.0.hold(core.gst_element_get_clock)?;
        // SAFETY: they are a clock and an element.
        let (now, base) = unsafe {
            ((core.gst_clock_get_time)(clock.0.raw), (core.gst_element_get_base_time)(raw))
        };
        (now.wrapping_sub(base) as i64).checked_sub(running)
    }

    /// Whether its timestamps say when it captured each buffer. An application's may be anything.
    pub(crate) fn stamps_capture(self) -> bool {
        let Some(base) = self.0.is_a(c"GstBaseSrc").then(abi::base).flatten() else { return false };
        // SAFETY: it is a `GstBaseSrc`.
        unsafe {
            (base.gst_base_src_is_live)(self.0.raw) != 0
                && (!self.0.is_a(c"GstAppSrc")
                    || (base.gst_base_src_get_do_timestamp)(self.0.raw) != 0)
        }
    }

    /// Whether it is a source that is not live, or pulls from one.
    pub(crate) fn reads_ahead(self) -> bool {
        match self.0.is_a(c"GstBaseSrc").then(abi::base).flatten() {
            // SAFETY: it is a `GstBaseSrc`.
            Some(base) => unsafe { (base.gst_base_src_is_live)(self.0.raw) == 0 },
            None => self.inputs() > 0,
        }
    }

    /// Whether this word is in its class, which is such as `Codec/Muxer`.
    pub(crate) fn is_classed(self, word: &str) -> bool {
        // SAFETY: it gives null or a string that lasts as long as the element's class.
        let class =
            unsafe { text((self.0.core.gst_element_get_metadata)(self.0.raw, c"klass".as_ptr())) };
        class.is_some_and(|it| it.contains(word))
    }

    /// For a `GstBaseSink`, whether it takes a list of buffers whole.
    pub(crate) fn renders_lists(self) -> bool {
        // SAFETY: an instance begins with a pointer to its class.
        unsafe { (**self.0.raw.cast::<*const abi::SinkClass>()).render_list != 0 }
    }

    /// For a `GstBaseSink`, whether it may throw away a buffer this late.
    pub(crate) fn may_drop(self, late_ns: u64) -> bool {
        // SAFETY: the call checks its argument's type.
        let most = abi::base().map(|it| unsafe { (it.gst_base_sink_get_max_lateness)(self.0.raw) });
        most.and_then(|it| u64::try_from(it).ok()).is_some_and(|most| late_ns > most)
    }

    /// For a `GstBaseSink` that keeps the last buffer that it showed, the label of that.
    pub(crate) fn last_shown(self) -> Option<[u64; 2]> {
        let Object { core, raw } = self.0;
        // SAFETY: the call gives null or a new sample, which keeps its buffer alive.
        unsafe {
            let sample = Some((abi::base()?.gst_base_sink_get_last_sample)(raw))
                .filter(|it| !it.is_null())?;
            let label =
                Buffer::new((core.gst_sample_get_buffer)(sample)).map(|it| it.stamp().label);
            (core.gst_mini_object_unref)(sample);
            label
        }
    }

    /// For a `GstBaseSink`, how many buffers it has thrown away.
    pub(crate) fn dropped_count(self) -> Option<u64> {
        let (Object { core, raw }, mut count) = (self.0, 0);
        // SAFETY: the call checks its argument's type, and the structure is ours to free.
        unsafe {
            let figures = (abi::statistics()?.gst_base_sink_get_stats)(raw);
            (core.gst_structure_get_uint64)(figures, c"dropped".as_ptr(), &mut count);
            (core.gst_structure_free)(figures);
        }
        Some(count)
    }

    /// For a `GstBaseSink` that keeps to its clock: how long after its time it lets a buffer out.
    pub(crate) fn sync_delay(self) -> Option<i64> {
        let (base, raw) = (abi::base()?, self.0.raw);
        // SAFETY: each call checks its argument's type.
        unsafe {
            ((base.gst_base_sink_get_sync)(raw) != 0).then(|| {
                let latency = (base.gst_base_sink_get_latency)(raw);
                let early = latency.wrapping_sub((base.gst_base_sink_get_render_delay)(raw));
                (early as i64).saturating_add((base.gst_base_sink_get_ts_offset)(raw))
            })
        }
    }
}
