//! Hosts that start far more threads and processes than a pool has chunks.

use crate::harness::{Sandbox, await_success, fork, spans, tests};

tests![ten_thousand_short_threads_lose_nothing, a_storm_of_forks_is_accounted_for];

fn ten_thousand_short_threads_lose_nothing(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        for _ in 0..1000 {
            std::thread::scope(|scope| (0..10).for_each(|_| _ = scope.spawn(|| spans("work", 3))));
            // Without a core to run on, the drain could not free their chunks.
            std::thread::sleep(std::time::Duration::from_micros(500));
        }
    });
    assert_eq!((report.attempted(), report.at("/health/missing_events")), (60_000, 0));
    assert!(report.count("work") > 27_000, "{}", report.0["health"]);
}

fn a_storm_of_forks_is_accounted_for(sandbox: &Sandbox) {
    let report = sandbox.record("--pool-size 256KiB", || {
        let family = || {
            spans("child", 5);
            let children: Vec<_> = (0..9).map(|_| fork(|| spans("grandchild", 5))).collect();
            children.into_iter().for_each(await_success);
        };
        for _ in 0..10 {
            let children: Vec<_> = (0..5).map(|_| fork(family)).collect();
            children.into_iter().for_each(await_success);
        }
    });
    report.assert_whole();
    assert_eq!((report.count("child"), report.count("grandchild")), (250, 2250));
    assert!(sandbox.pool_folders().is_empty());
}
