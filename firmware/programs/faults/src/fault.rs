//! What can go wrong in a frame. Each fault makes it about 5 ms longer.

/// The test knows each by its name here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// `radio` takes the core in a layer.
    Rival,
    /// `filter`, which has the camera's priority, is slow to yield.
    Peer,
    /// The interrupt `uart` keeps coming.
    Storm,
    /// `logger` holds the bus's mutex.
    Inversion,
    /// `logger` holds a resource whose ceiling keeps the camera from running. It is RTIC's.
    Ceiling,
    /// A task that found no room in the port's table takes the core. It is Embassy's.
    Crowd,
    /// A delay is longer.
    Sleep,
    /// So it is, and the recorder's counter stops whenever the core sleeps.
    StoppedCounter,
    /// The sensor's interrupt is late.
    Device,
    /// `conv_2` has more to do.
    SlowLayer,
}
