//! Has the kernel pause each system call of a command that would change a file, until we have looked at it.
//!
//! This is seccomp's user notification. Reading is never paused, so a command is slowed only where it writes.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};

use libc::{c_long, seccomp_data, seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

use super::Writes;
use super::record::{Intent, Record};

/// The kernel's name for this processor's system calls. On any other, nothing is trapped.
const ARCHITECTURE: Option<u32> = cfg_select! {
    target_arch = "x86_64" => Some(0xC000_003E),
    target_arch = "aarch64" => Some(0xC000_00B7),
    _ => None,
};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, which libc does not name.
const WAKE_ON_SAME_CORE: libc::c_ulong = 1;

const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

/// The arguments that hold a path: the folder that it is relative to, if not the current one, and its text.
type PathAt = (Option<usize>, usize);

#[derive(Clone, Copy)]
enum Call {
    /// With the argument that holds the flags.
    Open(PathAt, usize),
    /// With the argument that points to the flags.
    OpenHow(PathAt, usize),
    Overwrite(PathAt),
    Remove(PathAt),
    Make(PathAt),
    Move(PathAt, PathAt),
    HardLink(PathAt, PathAt),
}

const CALLS: &[(c_long, Call)] = &[
    (libc::SYS_openat, Call::Open((Some(0), 1), 2)),
    (libc::SYS_openat2, Call::OpenHow((Some(0), 1), 2)),
    (libc::SYS_truncate, Call::Overwrite((None, 0))),
    (libc::SYS_unlinkat, Call::Remove((Some(0), 1))),
    (libc::SYS_mkdirat, Call::Make((Some(0), 1))),
    (libc::SYS_symlinkat, Call::Make((Some(1), 2))),
    (libc::SYS_linkat, Call::HardLink((Some(0), 1), (Some(2), 3))),
    (libc::SYS_renameat2, Call::Move((Some(0), 1), (Some(2), 3))),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    (libc::SYS_renameat, Call::Move((Some(0), 1), (Some(2), 3))),
];

/// The older forms, which newer processors never had.
const OLD_CALLS: &[(c_long, Call)] = cfg_select! {
    target_arch = "x86_64" => &[
        (libc::SYS_open, Call::Open((None, 0), 1)),
        (libc::SYS_creat, Call::Overwrite((None, 0))),
        (libc::SYS_unlink, Call::Remove((None, 0))),
        (libc::SYS_mkdir, Call::Make((None, 0))),
        (libc::SYS_symlink, Call::Make((None, 1))),
        (libc::SYS_link, Call::HardLink((None, 0), (None, 1))),
        (libc::SYS_rename, Call::Move((None, 0), (None, 1))),
    ],
    _ => &[],
};

/// The filter, if this system takes it. A process can have only one such listener, and a container may have taken it.
static FILTER: LazyLock<Option<Vec<sock_filter>>> = LazyLock::new(|| {
    let filter = filter(ARCHITECTURE?);
    // A filter binds only the thread that installs it.
    thread::spawn(|| install(&filter).ok().map(|_| filter)).join().ok()?
});

pub struct Trap {
    /// The command sends its listener through this. Shutting it down stops the supervisor.
    channel: Shutter,
    supervisor: JoinHandle<Writes>,
}

struct Shutter(UnixStream);

impl Drop for Shutter {
    fn drop(&mut self) {
        let _ = self.0.shutdown(std::net::Shutdown::Both);
    }
}

impl Trap {
    /// `None` where the system does not allow it.
    pub fn set(command: &mut std::process::Command, record: Record) -> Option<Self> {
        let (filter, (ours, theirs)) = (FILTER.as_ref()?, UnixStream::pair().ok()?);
        let channel = Shutter(theirs.try_clone().ok()?);
        // SAFETY: between fork and exec this makes only system calls, on data that was built beforehand.
        unsafe { command.pre_exec(move || send(&theirs, &install(filter)?)) };
        Some(Self { channel, supervisor: thread::spawn(move || supervise(&ours, record)) })
    }

    pub fn finish(self) -> Writes {
        drop(self.channel);
        self.supervisor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn filter(architecture: u32) -> Vec<sock_filter> {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, k, jt, jf };
    let load = |offset: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let skip_unless = |test, value, steps| step(libc::BPF_JMP | test, value, 0, steps);
    let [allow, pause] = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF].map(|k| step(libc::BPF_RET, k, 0, 0));
    let is_native = step(libc::BPF_JMP | libc::BPF_JEQ, architecture, 1, 0);
    let mut filter = vec![load(offset_of!(seccomp_data, arch)), is_native, allow, load(offset_of!(seccomp_data, nr))];
    for (number, call) in CALLS.iter().chain(OLD_CALLS) {
        let action = match call {
            Call::Open(_, flags) => {
                let flags = load(offset_of!(seccomp_data, args) + flags * 8);
                vec![flags, skip_unless(libc::BPF_JSET, WRITING, 1), pause, allow]
            }
            _ => vec![pause],
        };
        filter.push(skip_unless(libc::BPF_JEQ, *number as u32, action.len() as u8));
        filter.extend(action);
    }
    filter.push(allow);
    filter
}

/// Returns the listener. Runs between fork and exec, so it must not allocate.
fn install(filter: &[sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the program outlives the call, and a result that is not negative is a new descriptor.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) {
            ..0 => Err(io::Error::last_os_error()),
            listener => Ok(OwnedFd::from_raw_fd(listener as i32)),
        }
    }
}

fn send(channel: &UnixStream, listener: &OwnedFd) -> io::Result<()> {
    let (mut space, listeners) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
    let mut message = SendAncillaryBuffer::new(&mut space);
    message.push(SendAncillaryMessage::ScmRights(&listeners));
    Ok(rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut message, SendFlags::empty()).map(drop)?)
}

fn receive(channel: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut message = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut message, RecvFlags::CMSG_CLOEXEC)
    })
    .ok()?;
    message.drain().find_map(|part| if let RecvAncillaryMessage::ScmRights(mut fds) = part { fds.next() } else { None })
}

fn supervise(channel: &UnixStream, mut record: Record) -> Writes {
    let Some(listener) = receive(channel) else { return record.finish() };
    // SAFETY: this request takes its flags by value. A kernel before 6.6 refuses it, and only wakes us more slowly.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, WAKE_ON_SAME_CORE) };
    loop {
        let sources = [channel.as_fd(), listener.as_fd()].into_iter().chain(record.events().map(AsFd::as_fd));
        let mut sources: Vec<_> = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        let _ = poll(&mut sources, None);
        let (is_over, calls) = (!sources[0].revents().is_empty(), sources[1].revents());
        if is_over || calls.contains(PollFlags::HUP) {
            return record.finish();
        } else if calls.contains(PollFlags::IN) {
            answer(&listener, &mut record);
        } else {
            record.count_finished_writes();
        }
    }
}

/// Lets one paused call go on, or fails it. Either request fails if its process was killed meanwhile, which is fine.
fn answer(listener: &OwnedFd, record: &mut Record) {
    // SAFETY: the structure holds only integers, and the kernel wants it zeroed.
    let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: this request fills in exactly that structure.
    if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } < 0 {
        return;
    }
    let (error, flags) = match intent(&call).is_none_or(|intent| record.admit(&intent)) {
        true => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        false => (-libc::EROFS, 0),
    };
    let mut reply = seccomp_notif_resp { id: call.id, val: 0, error, flags };
    // SAFETY: this request reads exactly that structure.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply) };
}

fn intent(call: &seccomp_notif) -> Option<Intent> {
    let (process, arguments) = (PathBuf::from(format!("/proc/{}", call.pid)), call.data.args);
    let memory = File::open(process.join("mem")).ok()?;
    // The folders of a path, with links resolved, and then its last part as it is.
    let entry = |(folder, text): PathAt| {
        let mut bytes = [0; libc::PATH_MAX as usize];
        memory.read_at(&mut bytes, arguments[text]).ok()?;
        let path = Path::new(std::ffi::OsStr::from_bytes(bytes.split(|byte| *byte == 0).next()?));
        // These lead to the descriptors of whoever asks, which would be ours.
        if ["/proc", "/dev/fd", "/dev/stdout", "/dev/stderr"].iter().any(|own| path.starts_with(own)) {
            return None;
        }
        let folder = folder.map(|at| arguments[at] as i32).filter(|folder| *folder != libc::AT_FDCWD);
        let start = process.join(folder.map_or("cwd".into(), |folder| format!("fd/{folder}")));
        let path = if path.is_absolute() { path.to_owned() } else { fs::read_link(start).ok()?.join(path) };
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    let file = |at| entry(at).map(|path| if path.is_symlink() { path.canonicalize().unwrap_or(path) } else { path });
    Some(match CALLS.iter().chain(OLD_CALLS).find(|(number, _)| *number == c_long::from(call.data.nr))?.1 {
        Call::Open(at, _) | Call::Overwrite(at) => Intent::Write(file(at)?),
        Call::OpenHow(at, how) => {
            let mut flags = [0; 4];
            memory.read_exact_at(&mut flags, arguments[how]).ok()?;
            Intent::Write(file(at).filter(|_| u32::from_ne_bytes(flags) & WRITING != 0)?)
        }
        Call::Remove(at) => Intent::Write(entry(at)?),
        Call::Make(at) => Intent::Make(entry(at)?),
        Call::Move(from, to) => Intent::Move(entry(from)?, entry(to)?),
        Call::HardLink(from, to) => Intent::HardLink(entry(from)?, entry(to)?),
    })
}
