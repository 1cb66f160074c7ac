//! The one error of this crate, in OpenAI's shape. A grammar's error keeps its place and its help.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use maskwright::ErrorKind;
use serde_json::{Map, Value, json};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Error {
    status: StatusCode,
    message: String,
    /// The field of the request that is at fault.
    param: Option<String>,
    code: Option<&'static str>,
    grammar: Option<maskwright::Error>,
}

impl Error {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string(), param: None, code: None, grammar: None }
    }

    /// A fault in one field of the request.
    pub fn invalid(param: impl Into<String>, message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message).at(param)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn at(self, param: impl Into<String>) -> Self {
        Self { param: Some(param.into()), ..self }
    }

    /// The same error, for an API that has another name for its field.
    pub fn renamed(self, old: &str, new: &str) -> Self {
        if self.param.as_deref() == Some(old) { self.at(new) } else { self }
    }

    pub fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub fn to_json(&self) -> Value {
        let kind = match self.status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        // Most clients show only the message, so it names the field too.
        let message = match &self.param {
            Some(param) => format!("{param}: {}", self.message),
            None => self.message.clone(),
        };
        let mut error = Map::from_iter([
            ("message".into(), message.into()),
            ("type".into(), kind.into()),
            ("param".into(), self.param.clone().into()),
            ("code".into(), self.code.into()),
        ]);
        if let Some(cause) = &self.grammar {
            let details = json!({
                "cause": cause.message(),
                "pointer": cause.pointer(),
                "span": cause.span(),
                "help": cause.help(),
            });
            error.insert("maskwright".into(), details);
        }
        json!({"error": error})
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.to_json())).into_response();
        let (name, value) = match self.status {
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "1"),
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

impl From<maskwright::Error> for Error {
    fn from(cause: maskwright::Error) -> Self {
        let error = Self::new(StatusCode::BAD_REQUEST, &cause);
        let error = match cause.kind() {
            ErrorKind::Budget => error.at("max_tokens").code("max_tokens_too_small"),
            ErrorKind::Limit => {
                let message = format!(
                    "{cause}\nLimits are flags of `maskwright serve`, which only its operator can raise."
                );
                Self { message, ..error.code("grammar_limit") }
            }
            ErrorKind::Unsupported => error.code("unsupported_grammar"),
            _ => error.code("invalid_grammar"),
        };
        Self { grammar: Some(cause), ..error }
    }
}

impl From<maskwright_decode::Error> for Error {
    fn from(error: maskwright_decode::Error) -> Self {
        use maskwright_decode::ErrorKind::{InvalidInput, InvalidOption, Unseen, Upstream};
        match (error.cause::<maskwright::Error>(), error.kind()) {
            (Some(cause), _) => cause.clone().into(),
            (None, InvalidInput | InvalidOption) => Self::new(StatusCode::BAD_REQUEST, error),
            (None, Upstream) => Self::new(StatusCode::BAD_GATEWAY, error).code("upstream_failed"),
            (None, Unseen) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, error).code("no_allowed_token")
            }
            (None, _) => Self::internal(error),
        }
    }
}

impl From<maskwright_chat::Error> for Error {
    fn from(error: maskwright_chat::Error) -> Self {
        use maskwright_chat::Error::{Grammar, ToolFormat, Tools};
        match error {
            Tools(cause) => Self::from(cause).at("tools"),
            Grammar(cause) => cause.into(),
            ToolFormat(cause) => {
                Self::invalid("tools", format!("{cause}; the server needs --tool-format"))
            }
            error => Self::invalid("messages", error),
        }
    }
}
