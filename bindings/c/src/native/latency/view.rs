//! A report as the structs of `lateframe/latency.h`, and back.

use std::any::Any;
use std::ffi::{CStr, CString, c_char};
use std::slice;

use lateframe_profiler::latency::{
    EndToEnd, InputStream, KernelAggregate, KernelInvocation, MemcpySite, Report, StageStats, Times,
};

/// What views point to.
pub(super) type Kept = Vec<Box<dyn Any>>;

pub(super) trait Mirror {
    type View: 'static;

    fn view(&self, kept: &mut Kept) -> Self::View;

    /// # Safety
    /// Each pointer in it is null, or is to what the header says.
    unsafe fn from_view(view: &Self::View) -> Self;
}

macro_rules! plain {
    ($($number:ty),*) => {$(
        impl Mirror for $number {
            type View = Self;

            fn view(&self, _: &mut Kept) -> Self {
                *self
            }

            unsafe fn from_view(view: &Self) -> Self {
                *view
            }
        }
    )*};
}
plain!(i32, i64, u64);

const UNMEASURED: u64 = u64::MAX;

impl Mirror for Option<u64> {
    type View = u64;

    fn view(&self, _: &mut Kept) -> u64 {
        self.map_or(UNMEASURED, |figure| figure.min(UNMEASURED - 1))
    }

    unsafe fn from_view(&view: &u64) -> Self {
        (view != UNMEASURED).then_some(view)
    }
}

impl Mirror for String {
    type View = *const c_char;

    fn view(&self, kept: &mut Kept) -> Self::View {
        // Text that came from C has no zero in it.
        let text = CString::new(self.as_str()).unwrap_or_default();
        let start = text.as_ptr();
        kept.push(Box::new(text));
        start
    }

    unsafe fn from_view(&view: &Self::View) -> Self {
        // SAFETY: the caller's promise.
        let text = (!view.is_null()).then(|| unsafe { CStr::from_ptr(view) });
        text.unwrap_or_default().to_string_lossy().into()
    }
}

#[repr(C)]
pub(super) struct List<T>(*const T, usize);

impl<T: Mirror> Mirror for Vec<T> {
    type View = List<T::View>;

    fn view(&self, kept: &mut Kept) -> Self::View {
        let rows: Vec<_> = self.iter().map(|row| row.view(kept)).collect();
        let list = List(rows.as_ptr(), rows.len());
        kept.push(Box::new(rows));
        list
    }

    unsafe fn from_view(&List(start, count): &Self::View) -> Self {
        if start.is_null() {
            return Vec::new();
        }
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(start, count).iter().map(|row| T::from_view(row)).collect() }
    }
}

/// The fields stand in the header's order.
macro_rules! mirror {
    ($($own:ident as $view:ident { $($($field:ident)+: $type:ty),* $(,)? })*) => {$(
        #[repr(C)]
        pub(super) struct $view {
            $($(pub(super) $field: <$type as Mirror>::View,)+)*
        }

        impl Mirror for $own {
            type View = $view;

            fn view(&self, kept: &mut Kept) -> $view {
                $view { $($($field: self.$field.view(kept),)+)* }
            }

            unsafe fn from_view(view: &$view) -> Self {
                let mut own = Self::default();
                // SAFETY: the caller's promise.
                unsafe { $($(own.$field = Mirror::from_view(&view.$field);)+)* }
                own
            }
        }
    )*};
}

mirror! {
    Times as TimesView {
        count total_ns: u64,
        min_ns mean_ns p50_ns p90_ns p99_ns p999_ns max_ns: Option<u64>,
    }
    KernelInvocation as InvocationView {
        start_ns end_ns: u64,
        backend phase: String,
        physical_input_index output_slot: i32,
        frame_id: i64,
        request_id bytes: u64,
        kernel_name stage_name in_segment out_segment run: String,
    }
    EndToEnd as EndToEndView {
        run: String,
        inputs_enqueued inputs_dropped outputs_dropped outputs_pulled unfinished unmeasured: u64,
        late: Option<u64>,
        latency: Times,
    }
    InputStream as InputStreamView { push_wait pull_wait: Times }
    StageStats as StageView {
        stage_name: String,
        time queue_wait inter_arrival: Times,
        bytes: u64,
    }
    KernelAggregate as AggregateView {
        backend phase kernel_name stage_name: String,
        physical_input_index output_slot: i32,
        time: Times,
        bytes: u64,
    }
    MemcpySite as SiteView { site_name: String, time: Times, total_bytes: u64 }
    Report as ReportView {
        end_to_end: EndToEnd,
        runs: Vec<EndToEnd>,
        input_stream: InputStream,
        stages: Vec<StageStats>,
        kernel_invocations: Vec<KernelInvocation>,
        kernel_aggregates: Vec<KernelAggregate>,
        memcpy_sites: Vec<MemcpySite>,
        profiler_emits profiler_dropped backward_invocations frames_total warmup_frames: u64,
        model_path description: String,
    }
}
