//! Processes that drop their privileges.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::{Sandbox, await_success, await_that, command_line, fork, frames, run, tests};

tests![
    workers_that_drop_privileges_are_recorded,
    a_program_that_starts_as_another_user_is_let_in_by_its_invitation_only,
    a_program_that_records_itself_may_drop_privileges,
];

const NOBODY: u32 = 65_534;

fn drop_privileges() {
    // SAFETY: the calls touch no memory.
    assert_eq!(unsafe { (libc::setgid(NOBODY), libc::setuid(NOBODY)) }, (0, 0));
}

/// That user may not be able to reach this program by its path.
fn as_nobody(application: fn()) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.args(&command_line(application)[1..]).uid(NOBODY).gid(NOBODY);
    command
}

fn workers_that_drop_privileges_are_recorded(default: &Sandbox) {
    if default.lacks_root() {
        return;
    }
    for sandbox in [default, &Sandbox::with_pools_in_files()] {
        let ran = run(&mut sandbox.recorder("", || {
            frames(10);
            let worker = || {
                drop_privileges();
                frames(100);
                await_success(fork(|| frames(1000)));
            };
            [fork(worker), fork(worker)].into_iter().for_each(await_success);
            drop_privileges();
            frames(1);
        }));
        assert!(!ran.expect(0).stderr.contains("cannot"));
        let report = sandbox.report("trace.lft");
        report.assert_whole();
        assert_eq!((report.at("/frames/count"), sandbox.pools().len()), (2211, 0));
    }
    assert!(default.pools().is_empty());
}

fn a_program_that_starts_as_another_user_is_let_in_by_its_invitation_only(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let report = sandbox.record("", || {
        // The second of its numbers is the secret, which the trace does not give away.
        let invitation = std::env::var("LATEFRAME_JOIN").unwrap();
        let mut fields: Vec<_> = invitation.split(':').collect();
        fields[1] = "0";
        let mut stranger = as_nobody(|| frames(5));
        run(stranger.env("LATEFRAME_JOIN", fields.join(":"))).expect(0).says("runs unrecorded");

        let workers = [0; 3].map(|_| as_nobody(|| frames(100)).spawn().unwrap());
        workers.into_iter().for_each(|mut worker| assert!(worker.wait().unwrap().success()));
    });
    report.assert_whole();
    assert_eq!((report.at("/frames/count"), sandbox.pools().len()), (300, 0));
}

fn a_program_that_records_itself_may_drop_privileges(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let mut application = sandbox.application(|| {
        frames(10);
        await_that(|| !fs::exists("trace.lft.partial").unwrap());
        drop_privileges();
        frames(100);
        await_success(fork(|| frames(1000)));
    });
    application.env("LATEFRAME_OUTPUT", "trace.lft");
    for _ in 0..3 {
        assert_eq!(run(&mut application).expect(0).stderr, "");
        let report = sandbox.report("trace.lft");
        report.assert_whole();
        // It may not remove its control block and its own pool, so the next recording does.
        assert_eq!((report.at("/frames/count"), sandbox.pools().len()), (1110, 2));
    }
    run(&mut sandbox.lateframe("record -o next.lft -- true")).expect(0);
    assert!(sandbox.pools().is_empty());
}
