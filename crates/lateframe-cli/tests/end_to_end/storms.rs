//! Hosts that start far more threads and processes than a pool has chunks.

use crate::harness::{Sandbox, await_success, fork, spans, tests, with_drain_keeping_up};

tests![ten_thousand_short_threads_lose_nothing, a_storm_of_forks_is_accounted_for];

fn ten_thousand_short_threads_lose_nothing(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let ten = || {
            std::thread::scope(|scope| (0..10).for_each(|_| _ = scope.spawn(|| spans("work", 3))))
        };
        (0..100).for_each(|_| with_drain_keeping_up(|| (0..10).for_each(|_| ten())));
    });
    report.assert_whole();
    assert_eq!(report.count("work"), 30_000);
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
    assert!(sandbox.pools().is_empty());
}
