//! Which addresses a contained command may reach.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use rustix::fs::{Mode, OFlags};

use super::places::OpenPaths;
use super::variables::is_proxy;
use super::{Refused, Sandbox};
use crate::text::pattern;

/// A name server on loopback passes questions on to the internet.
const DNS: u16 = 53;
const MOST_REFUSALS_KEPT: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Network {
    Open,
    /// This machine's services, such as a database.
    Loopback,
    /// Only servers that the command has started itself.
    OwnServers,
    Closed,
}

pub struct Gate {
    pub network: Network,
    closed_ports: Vec<u16>,
    /// Sockets in these places may be used.
    open_places: Vec<PathBuf>,
    /// The Unix sockets that were there before the command, by name.
    earlier_sockets: HashSet<String>,
    started: i64,
    /// The inodes of the command's internet sockets.
    own_sockets: Mutex<HashSet<u64>>,
    refused: Arc<Mutex<Vec<Refused>>>,
}

/// An address to connect to. A socket's file is held open, so that no link can take its place.
pub struct Allowed {
    pub address: Vec<u8>,
    _file: Option<OwnedFd>,
}

impl Gate {
    pub fn new(network: Network, sandbox: &Sandbox, places: &OpenPaths, refused: Arc<Mutex<Vec<Refused>>>) -> Self {
        let proxies = std::env::vars_os().filter(|(name, _)| is_proxy(&name.to_string_lossy()));
        let port_of = |address: &str| pattern!(r":(\d+)/?$").captures(address.trim())?[1].parse().ok();
        let ways_out = proxies.filter_map(|(_, address)| port_of(&address.to_string_lossy())).chain([DNS]);
        let listed = fs::read("/proc/net/unix").unwrap_or_default();
        let name = |line: &str| line.split_whitespace().nth(7).map(str::to_owned);
        Self {
            network,
            closed_ports: ways_out
                .filter(|_| network != Network::Open)
                .chain(sandbox.forbidden.ports.clone())
                .collect(),
            open_places: places.own.clone(),
            earlier_sockets: String::from_utf8_lossy(&listed).lines().filter_map(name).collect(),
            started: jiff::Timestamp::now().as_second(),
            own_sockets: Mutex::default(),
            refused,
        }
    }

    pub fn note_own_socket(&self, inode: u64) {
        self.own_sockets.lock().unwrap_or_else(PoisonError::into_inner).insert(inode);
    }

    /// `address` is a `sockaddr`, as the thread `caller` gave it.
    pub fn admit(&self, address: &[u8], caller: u32) -> io::Result<Allowed> {
        let Some((family, rest)) = address.split_first_chunk() else { return Err(io::ErrorKind::InvalidInput.into()) };
        let port = rest.first_chunk().map_or(0, |port| u16::from_be_bytes(*port));
        let host = match u16::from_ne_bytes(*family).into() {
            libc::AF_UNIX if rest.first().is_some_and(|first| *first != 0) => return self.admit_file(rest, caller),
            libc::AF_UNIX => {
                let name = String::from_utf8_lossy(rest).replace('\0', "@");
                if self.earlier_sockets.contains(name.split_whitespace().next().unwrap_or_default()) {
                    return Err(io::ErrorKind::PermissionDenied.into());
                }
                None
            }
            libc::AF_INET => rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|bytes| IpAddr::from(*bytes)),
            libc::AF_INET6 => rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|bytes| IpAddr::from(*bytes)),
            _ => None,
        };
        host.map_or(Ok(()), |host| self.admit_host(SocketAddr::new(host.to_canonical(), port)))?;
        Ok(Allowed { address: address.to_vec(), _file: None })
    }

    fn admit_host(&self, to: SocketAddr) -> io::Result<()> {
        let is_here = to.ip().is_loopback() || to.ip().is_unspecified();
        let is_allowed = match self.network {
            _ if self.closed_ports.contains(&to.port()) => false,
            Network::Open => true,
            Network::Loopback => is_here,
            Network::OwnServers if is_here => {
                let (servers, own) =
                    (servers_on(to.port()), self.own_sockets.lock().unwrap_or_else(PoisonError::into_inner));
                if servers.is_empty() {
                    return Err(io::Error::from_raw_os_error(libc::ECONNREFUSED));
                }
                servers.iter().all(|inode| own.contains(inode))
            }
            Network::OwnServers | Network::Closed => false,
        };
        if is_allowed {
            return Ok(());
        }
        self.refuse(Refused::Network(if to.port() == DNS { "a name server".into() } else { to.to_string() }))
    }

    fn admit_file(&self, name: &[u8], caller: u32) -> io::Result<Allowed> {
        let name = Path::new(OsStr::from_bytes(name.split(|byte| *byte == 0).next().unwrap_or_default()));
        let process = PathBuf::from(format!("/proc/{caller}"));
        let path =
            name.strip_prefix("/proc/self").map_or_else(|_| process.join("cwd").join(name), |own| process.join(own));
        let file = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let held = format!("/proc/self/fd/{}", file.as_raw_fd());
        let (real, changed) = (fs::read_link(&held)?, rustix::fs::fstat(&file)?.st_ctime);

        let was_there = [&*real, name].iter().any(|known| self.earlier_sockets.contains(&*known.to_string_lossy()));
        let is_own =
            self.open_places.iter().any(|place| real.starts_with(place)) || !was_there && changed >= self.started;
        let database = pattern!(r"/(\.s\.PGSQL\.(\d+)|(mysql|mariadb|redis|valkey|mongodb|memcached)[\w.-]*\.sock)$");
        let is_database = database.captures(&real.to_string_lossy()).is_some_and(|found| {
            found
                .get(2)
                .and_then(|port| port.as_str().parse().ok())
                .is_none_or(|port| !self.closed_ports.contains(&port))
        });
        let is_allowed = is_own || is_database && matches!(self.network, Network::Open | Network::Loopback);
        if !is_allowed {
            self.refuse(Refused::Socket(real))?;
        }
        Ok(Allowed { address: [&(libc::AF_UNIX as u16).to_ne_bytes(), held.as_bytes()].concat(), _file: Some(file) })
    }

    fn refuse(&self, what: Refused) -> io::Result<()> {
        // The C library asks the system's own services first, and does without them.
        let is_routine = matches!(&what, Refused::Socket(path) if pattern!("/nscd/|/systemd/|/sss/|^/dev/log").is_match(&path.to_string_lossy()));
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        if !is_routine && refused.len() < MOST_REFUSALS_KEPT && !refused.contains(&what) {
            refused.push(what);
        }
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

/// The inodes of the sockets that wait on this port for anyone.
fn servers_on(port: u16) -> Vec<u64> {
    let tables = ["tcp", "tcp6", "udp", "udp6"]
        .map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let server = |row: &str| {
        let fields = Vec::from_iter(row.split_whitespace());
        let is_waiting = fields.get(1)?.ends_with(&format!(":{port:04X}")) && fields.get(2)?.ends_with(":0000");
        fields.get(9).filter(|_| is_waiting)?.parse().ok()
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(server).collect()
}
