//! Names a task after its function, which Embassy does only for `main`.

use embassy_executor::{SendSpawner, SpawnToken, Spawner};

/// Where this is in scope, `spawner.spawn(token)` names each task that has no name.
///
/// It takes the spawner by value, so Rust chooses it before Embassy's own method, which takes a
/// reference. For a `&Spawner`, write `(*spawner).spawn(token)`.
pub trait SpawnNamed<S> {
    /// Spawns the task, as Embassy does.
    fn spawn(self, token: SpawnToken<S>);
}

impl<S> SpawnNamed<S> for Spawner {
    #[inline]
    fn spawn(self, token: SpawnToken<S>) {
        name(token.metadata(), core::any::type_name::<S>());
        Spawner::spawn(&self, token);
    }
}

impl<S: Send> SpawnNamed<S> for SendSpawner {
    #[inline]
    fn spawn(self, token: SpawnToken<S>) {
        name(token.metadata(), core::any::type_name::<S>());
        SendSpawner::spawn(&self, token);
    }
}

/// A token's type is that of a closure in the task's function: `app::radio::{{closure}}`.
#[inline(never)]
fn name(task: &embassy_executor::Metadata, closure: &'static str) {
    if task.name().is_some() {
        return;
    }
    let (mut segment, mut name) = (0, 0..closure.len());
    for (at, byte) in closure.bytes().enumerate() {
        if byte == b':' {
            if at != segment {
                name = segment..at;
            }
            segment = at + 1;
        }
    }
    // SAFETY: each end of the range is an end of the text, or is beside an ASCII colon.
    task.set_name(unsafe { closure.get_unchecked(name) });
}
