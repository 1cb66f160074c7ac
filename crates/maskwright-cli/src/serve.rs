//! `maskwright serve`: an OpenAI-compatible server and the playground, on a model here or behind a URL.

use std::net::TcpListener;
use std::num::NonZeroUsize;

use std::sync::Arc;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use maskwright::ToolFormat;
use maskwright_remote::RemoteModel;
use maskwright_server::ServerOptions;

use crate::model::{Model, ModelArguments};
use crate::options::LimitFlags;
use crate::report::{Message, Result, say};
use crate::turn::read_tool_format;

/// The exit status that shells give a process ended by Ctrl-C.
const INTERRUPTED: i32 = 130;

#[derive(Args)]
pub struct Arguments {
    /// The address to listen on. Anything but loopback opens the server to the network.
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 takes a free one.
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Requires this key of clients, as a bearer token.
    #[arg(long, value_name = "KEY", env = "MASKWRIGHT_API_KEY", hide_env_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    api_key: Option<String>,
    /// A name to answer to, besides localhost and IP addresses; repeat the flag for each.
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// The requests that decode at once [default: 16, or llama-server's slots].
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroUsize>,
    /// The requests that may wait before the next gets a 429 [default: 64].
    #[arg(long, value_name = "N")]
    queue: Option<usize>,
    /// The largest body of a request [default: 2097152].
    #[arg(long, value_name = "BYTES")]
    body_bytes: Option<usize>,
    /// The token limit of a request that sets none [default: 1024].
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroUsize>,
    /// The tokens of recent prompts that stay read [default: 2048].
    #[arg(long, value_name = "N")]
    cached_tokens: Option<usize>,
    /// A preset, such as `hermes`, or a JSON file [default: as the model's chat template does].
    #[arg(long, value_name = "FORMAT")]
    tool_format: Option<String>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    model: ModelArguments,
}

impl Arguments {
    /// The model, and the options that follow from it. Clients are not told a server's address.
    fn load(&self) -> Result<(Model, ServerOptions)> {
        let (name, limits) = (&self.model.model, self.limits.options.limits());
        if !RemoteModel::is_address(name) {
            return Ok((self.model.load(limits)?, ServerOptions::new(name)));
        }
        let model = self.model.connect(name, limits)?;
        let slots = model.slots().and_then(NonZeroUsize::new);
        let options =
            slots.into_iter().fold(ServerOptions::new(model.name()), ServerOptions::parallel);
        Ok((Arc::new(model), options))
    }

    fn with_flags(&self, options: ServerOptions, format: Option<ToolFormat>) -> ServerOptions {
        let options = options.allow_host(&self.host);
        let options = self.allow_host.iter().fold(options, ServerOptions::allow_host);
        let options = self.api_key.iter().fold(options, ServerOptions::api_key);
        let options = self.parallel.into_iter().fold(options, ServerOptions::parallel);
        let options = self.queue.into_iter().fold(options, ServerOptions::queue);
        let options = self.body_bytes.into_iter().fold(options, ServerOptions::body_bytes);
        let options = self.max_tokens.into_iter().fold(options, ServerOptions::max_tokens);
        let options = self.cached_tokens.into_iter().fold(options, ServerOptions::cached_tokens);
        let options = format.into_iter().fold(options, ServerOptions::tool_format);
        options.limits(self.limits.options.limits())
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    // A port that is taken is refused before a model is downloaded.
    let Arguments { host, port, tool_format, .. } = arguments;
    let format = tool_format.as_deref().map(read_tool_format).transpose()?;
    let listener = TcpListener::bind((host.as_str(), *port)).map_err(|cause| {
        Message::new(format_args!("cannot listen on {host}:{port}: {cause}"))
            .help("choose another --port or --host")
    })?;
    let (model, options) = arguments.load()?;
    let options = arguments.with_flags(options, format);

    let serve = async {
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() && arguments.api_key.is_none() {
            Message::new("anyone who can reach this address can use the model")
                .help("pass --api-key")
                .warn();
        }
        listener.set_nonblocking(true)?;
        let (listener, shutdown) = (listener.try_into()?, drain_on_signal()?);
        say(format_args!("playground: http://{address}/\nAPI: http://{address}/v1"));
        maskwright_server::serve(model, listener, options, shutdown).await
    };
    let served = tokio::runtime::Runtime::new().and_then(|runtime| runtime.block_on(serve));
    Ok(served.map_err(|cause| Message::new(format_args!("the server failed: {cause}")))?)
}

/// Completes at the first request to stop. A second one ends the process at once.
fn drain_on_signal() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        say("finishing the requests in progress; press Ctrl-C again to stop at once");
        tokio::spawn(async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            std::process::exit(INTERRUPTED);
        });
    })
}
