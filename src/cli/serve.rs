use clap::Args;

use super::{Global, Status, output, signals};
use crate::error::Result;
use crate::web::Server;

#[derive(Args)]
pub struct ServeArgs {
    /// The port to listen on; 0 takes any that is free
    #[arg(long, default_value_t = 7866, value_name = "N")]
    port: u16,
}

pub async fn serve(global: &Global, args: ServeArgs) -> Result<Status> {
    let (queue, signals, server) = (global.queue()?, signals::listen()?, Server::bind(args.port).await?);
    if global.json {
        output::json(&serde_json::json!({ "address": server.address() }))?;
    } else {
        output::styled(&(server.address() + "\n"))?;
    }
    output::remark("open that address in a browser; Ctrl-C stops the server");
    server.run(queue, signals).await.map(|()| Status::Done)
}
