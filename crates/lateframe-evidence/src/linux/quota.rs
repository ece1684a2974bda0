//! The CPU quotas of a process's control groups, and how long they have stopped it.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub(super) struct Quota {
    pub(super) folder: PathBuf,
    pub(super) quota_us: u64,
    pub(super) period_us: u64,
}

impl Quota {
    /// Those of its group and of each above that. In a container only the last part of the path may exist.
    pub(super) fn of_process(pid: u32) -> Vec<Self> {
        let groups = read_to_string(format!("/proc/{pid}/cgroup")).unwrap_or_default();
        let folders = groups.lines().filter_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_first_version = controllers.split(',').any(|it| it == "cpu");
            let root = if is_first_version { "/sys/fs/cgroup/cpu" } else { "/sys/fs/cgroup" };
            let paths = Path::new(path.trim_start_matches('/')).ancestors();
            (is_first_version || controllers.is_empty())
                .then(|| paths.map(move |it| Path::new(root).join(it)))
        });
        folders.flatten().filter_map(Self::of_group).collect()
    }

    fn of_group(folder: PathBuf) -> Option<Self> {
        let read = |name| read_to_string(folder.join(name)).ok();
        let both = read("cpu.max")
            .or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
        let mut numbers = both.split_whitespace().map(|word| word.parse().ok());
        Some(Self { quota_us: numbers.next()??, period_us: numbers.next()??, folder })
    }

    /// So far, summed over the cores.
    pub(super) fn throttled_ns(&self) -> Option<u64> {
        let text = read_to_string(self.folder.join("cpu.stat")).ok()?;
        text.lines().find_map(|line| match line.split_once(' ')? {
            ("throttled_usec", us) => us.parse::<u64>().ok()?.checked_mul(1000),
            ("throttled_time", ns) => ns.parse().ok(),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Quota;

    fn read(files: &[(&str, &str)]) -> Option<[u64; 3]> {
        let folder = tempfile::tempdir().unwrap();
        files
            .iter()
            .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        Quota::of_group(folder.path().into())
            .map(|it| [it.quota_us, it.period_us, it.throttled_ns().unwrap()])
    }

    #[test]
    fn both_versions_of_control_groups_give_their_quota_and_the_time_stopped() {
        let stat = ("cpu.stat", "usage_usec 9\nnr_throttled 2\nthrottled_usec 70\n");
        assert_eq!(read(&[("cpu.max", "50000 100000\n"), stat]), Some([50_000, 100_000, 70_000]));
        assert_eq!(read(&[("cpu.max", "max 100000\n"), stat]), None);
        let (period, stat) = (
            ("cpu.cfs_period_us", "100000\n"),
            ("cpu.stat", "nr_throttled 2\nthrottled_time 70\n"),
        );
        assert_eq!(
            read(&[("cpu.cfs_quota_us", "20000\n"), period, stat]),
            Some([20_000, 100_000, 70])
        );
        assert_eq!(read(&[("cpu.cfs_quota_us", "-1\n"), period, stat]), None);
    }
}
