//! The exporter's HTTP client. It blocks, so the command needs no async runtime.

use std::env;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::{StatusCode, Uri};
use ureq::typestate::AgentScope;

use crate::watch::{Shared, lock};

const MAX_RESPONSE_LEN: u64 = 1 << 20;
const GRPC_PORT: u16 = 4317;

#[derive(Debug)]
pub(super) struct Client {
    agent: Agent,
    /// The exporter's own errors leave the cause out.
    pub(super) last_error: Shared<Option<String>>,
}

/// The name and value of the standard variable that ends so: the one for traces, or else the general one.
fn setting(end: &str) -> Option<(String, String)> {
    let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{end}"));
    names
        .into_iter()
        .find_map(|name| env::var(&name).ok().filter(|it| !it.is_empty()).map(|it| (name, it)))
}

impl Client {
    pub(super) fn new(url: &Uri) -> Result<Self> {
        let timeout = setting("TIMEOUT").map(|(name, text)| {
            text.trim().parse().with_context(|| format!("{name} is not in milliseconds"))
        });
        let timeout = timeout
            .transpose()?
            .filter(|&ms| ms > 0)
            .map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis);
        let config = Agent::config_builder()
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0);
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
        let config = if is_local { config.proxy(None) } else { config };
        let config = if url.scheme_str() == Some("https") { with_tls(config)? } else { config };
        Ok(Self { agent: config.build().into(), last_error: Shared::default() })
    }

    fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, ureq::Error> {
        let (head, mut body) = self.agent.run(request.map(Vec::from))?.into_parts();
        Ok(Response::from_parts(
            head,
            body.with_config().limit(MAX_RESPONSE_LEN).read_to_vec()?.into(),
        ))
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let hint = match request.uri().port_u16() {
            Some(GRPC_PORT) => "; port 4317 is usually for gRPC, and OTLP/HTTP is at 4318",
            _ => "",
        };
        let response = self.send(request);
        let cause = response
            .as_ref()
            .map_or_else(ToString::to_string, |it| format!("it answered {}", it.status()));
        *lock(&self.last_error) = Some(cause + hint);
        let mut response = response?;
        // The exporter would take this answer for a success.
        let partial = ExportTraceServiceResponse::decode(&response.body()[..])
            .ok()
            .and_then(|it| it.partial_success);
        if let Some(partial) =
            partial.filter(|it| it.rejected_spans > 0 && response.status().is_success())
        {
            *lock(&self.last_error) = Some(format!(
                "it rejected {} spans: {}",
                partial.rejected_spans, partial.error_message
            ));
            *response.status_mut() = StatusCode::BAD_REQUEST;
        }
        Ok(response)
    }
}

#[cfg(target_os = "linux")]
fn with_tls(config: ConfigBuilder<AgentScope>) -> Result<ConfigBuilder<AgentScope>> {
    use ureq::tls::{
        Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem,
    };

    let file = |end| {
        let read = |(name, path): (String, String)| {
            std::fs::read(path).with_context(|| format!("cannot read the file in {name}"))
        };
        setting(end).map(read).transpose()
    };
    let certificates = |pem: &[u8]| -> Result<Vec<_>> {
        let all = parse_pem(pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(it)) => Some(it),
            _ => None,
        });
        Some(Vec::from_iter(all))
            .filter(|all| !all.is_empty())
            .context("a certificate's file has none in PEM")
    };
    let roots = match file("CERTIFICATE")? {
        Some(pem) => certificates(&pem)?,
        None => rustls_native_certs::load_native_certs()
            .certs
            .iter()
            .map(|it| Certificate::from_der(it).to_owned())
            .collect(),
    };
    let own =
        file("CLIENT_CERTIFICATE")?.zip(file("CLIENT_KEY")?).map(|(chain, key)| -> Result<_> {
            Ok(ClientCert::new_with_certs(&certificates(&chain)?, PrivateKey::from_pem(&key)?))
        });
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&roots))
        .client_cert(own.transpose()?);
    #[allow(
        deprecated,
        reason = "the provider with post-quantum key exchange takes minutes to build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    Ok(config.tls_config(tls.unversioned_rustls_crypto_provider(provider.into()).build()))
}

#[cfg(not(target_os = "linux"))]
fn with_tls(_: ConfigBuilder<AgentScope>) -> Result<ConfigBuilder<AgentScope>> {
    anyhow::bail!("https is built in only on Linux; send to a local collector over http")
}
