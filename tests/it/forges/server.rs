//! A loopback server in front of a forge. It notes each request, and can refuse one or hold back its answer.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::Value;

use crate::support::eventually;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let url = reqwest::Url::parse(&format!("http://host{}", self.uri)).unwrap();
        url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// `wanted` is a method and the end of a path, such as `POST /pulls`.
    fn is(&self, wanted: &str) -> bool {
        let (method, end) = wanted.split_once(' ').unwrap();
        self.method == method && self.uri.path().ends_with(end)
    }
}

pub type Response = (StatusCode, HeaderMap, Vec<u8>);

pub fn response(status: u16, headers: &[(&'static str, &str)], body: Value) -> Response {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    (StatusCode::from_u16(status).unwrap(), headers, body.to_string().into())
}

pub enum Mishap {
    /// The forge never sees the request.
    Answer(Response),
    /// The forge never sees the request, and no answer comes.
    HangBefore,
    /// The forge does what was asked, and no answer comes.
    HangAfter,
    /// The forge does what was asked, and a gateway says that it failed.
    LostAnswer,
}

#[derive(Default)]
struct State {
    log: Vec<(Request, Response)>,
    mishaps: Vec<(&'static str, Mishap)>,
    hanging: usize,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start(forge: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (state, forge) = (Arc::<Mutex<State>>::default(), Arc::new(forge));
        let shared = state.clone();
        let serve = move |method, uri, headers, body| async move {
            let request = Request { method, uri, headers, body };
            match tokio::task::spawn_blocking(move || answer(&shared, &*forge, request)).await.unwrap() {
                Some(response) => response,
                None => std::future::pending().await,
            }
        };
        runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(serve)).await });
        Self { url, state, _runtime: runtime }
    }

    /// Befalls the next request that is like `request`, once.
    pub fn plan(&self, request: &'static str, mishap: Mishap) {
        self.state.lock().unwrap().mishaps.push((request, mishap));
    }

    /// Kills the process as soon as a planned mishap has left it waiting.
    pub fn kill_when_hanging(&self, mut process: std::process::Child) {
        eventually(|| {
            assert!(process.try_wait().unwrap().is_none(), "it ended without that request");
            std::mem::take(&mut self.state.lock().unwrap().hanging) > 0
        });
        process.kill().unwrap();
        process.wait().unwrap();
    }

    pub fn log(&self) -> Vec<(Request, Response)> {
        self.state.lock().unwrap().log.clone()
    }

    /// Those that reached the forge.
    pub fn requests(&self, like: &str) -> Vec<Request> {
        self.log().into_iter().map(|(request, _)| request).filter(|request| request.is(like)).collect()
    }
}

fn answer(state: &Mutex<State>, forge: &dyn Fn(&Request) -> Response, request: Request) -> Option<Response> {
    let mishap = {
        let mishaps = &mut state.lock().unwrap().mishaps;
        mishaps.iter().position(|(like, _)| request.is(like)).map(|place| mishaps.remove(place).1)
    };
    let pass_on = || {
        let response = forge(&request);
        state.lock().unwrap().log.push((request.clone(), response.clone()));
        response
    };
    match mishap {
        None => return Some(pass_on()),
        Some(Mishap::Answer(response)) => return Some(response),
        Some(Mishap::LostAnswer) => {
            pass_on();
            return Some(response(502, &[], Value::Null));
        }
        Some(Mishap::HangAfter) => drop(pass_on()),
        Some(Mishap::HangBefore) => {}
    }
    state.lock().unwrap().hanging += 1;
    None
}
