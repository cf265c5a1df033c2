//! Where a bucket is, and who asks for it. Both come from the usual variables, profiles and roles.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::executor::block_on;
use reqsign_aliyun_oss as aliyun;
use reqsign_aws_v4 as aws;
use reqsign_core::{CommandOutput, Context, Env, OsEnv, Signer, StaticEnv};
use ureq::Agent;
use ureq::http::{self, Uri, request::Parts};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

/// A DataX job or a Sqoop line may carry Hadoop's settings, which stand for these variables.
const HADOOP_NAMES: [(&str, &str); 9] = [
    ("fs.s3a.access.key", "AWS_ACCESS_KEY_ID"),
    ("fs.s3a.secret.key", "AWS_SECRET_ACCESS_KEY"),
    ("fs.s3a.session.token", "AWS_SESSION_TOKEN"),
    ("fs.s3a.endpoint", "AWS_ENDPOINT_URL_S3"),
    ("fs.s3a.endpoint.region", "AWS_REGION"),
    ("fs.oss.accessKeyId", "ALIBABA_CLOUD_ACCESS_KEY_ID"),
    ("fs.oss.accessKeySecret", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"),
    ("fs.oss.securityToken", "ALIBABA_CLOUD_SECURITY_TOKEN"),
    ("fs.oss.endpoint", "OSS_ENDPOINT"),
];

pub struct Account {
    pub agent: Agent,
    pub endpoint: Endpoint,
    pub service: &'static Service,
    signer: AnySigner,
}

/// Where the two services differ. Otherwise their requests are alike.
pub struct Service {
    /// Begins the names of its own headers.
    pub header_prefix: &'static str,
    /// The header with which a put fails if the name is taken.
    pub if_absent: (&'static str, &'static str),
    /// These three are the variables to check.
    pub credentials: &'static str,
    pub endpoint: &'static str,
    pub region: &'static str,
}

const S3: Service = Service {
    header_prefix: "x-amz",
    if_absent: ("if-none-match", "*"),
    credentials: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    endpoint: "AWS_ENDPOINT_URL",
    region: "AWS_REGION",
};

const OSS: Service = Service {
    header_prefix: "x-oss",
    if_absent: ("x-oss-forbid-overwrite", "true"),
    credentials: "OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET",
    endpoint: "OSS_ENDPOINT",
    region: "OSS_ENDPOINT and OSS_REGION",
};

enum AnySigner {
    S3(Signer<aws::Credential>),
    Oss(Signer<aliyun::Credential>),
}

#[derive(Debug, PartialEq)]
pub struct Endpoint {
    /// The service's scheme, host and port.
    pub origin: String,
    /// What stands before an object's path.
    pub bucket_url: String,
    pub region: String,
}

impl Account {
    /// Sends no request. The error is for people, and has no secret.
    pub fn open(
        is_oss: bool,
        bucket: &str,
        hadoop: &BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let mut envs = HashMap::from_iter(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }));
        envs.retain(|_, value| !value.is_empty());
        for (setting, variable) in HADOOP_NAMES {
            envs.extend(
                hadoop
                    .get(setting)
                    .map(|value| (variable.to_owned(), value.clone())),
            );
        }
        let agent = agent(envs.get("AWS_CA_BUNDLE"))?;
        let context = Context::new()
            .with_file_read(Machine)
            .with_command_execute(Machine)
            .with_http_send(Roles(agent.clone()))
            .with_env(StaticEnv {
                home_dir: OsEnv.home_dir(),
                envs,
            });
        let (service, endpoint, signer);
        if is_oss {
            service = &OSS;
            endpoint = Endpoint::of_oss(bucket, &context)?;
            let v4 = aliyun::RequestSigner::new(bucket)
                .with_region(&endpoint.region)
                .with_signing_version(aliyun::SigningVersion::V4);
            signer = AnySigner::Oss(Signer::new(
                context,
                aliyun::DefaultCredentialProvider::new(),
                v4,
            ));
        } else {
            service = &S3;
            endpoint = Endpoint::of_s3(bucket, &context)?;
            let v4 = aws::RequestSigner::new("s3", &endpoint.region);
            signer = AnySigner::S3(Signer::new(
                context,
                aws::DefaultCredentialProvider::new(),
                v4,
            ));
        }
        Ok(Self {
            agent,
            endpoint,
            service,
            signer,
        })
    }

    pub fn sign(&self, request: &mut Parts) -> io::Result<()> {
        let signed = match &self.signer {
            AnySigner::S3(signer) => block_on(signer.sign(request, None)),
            AnySigner::Oss(signer) => {
                // With no such header to sign, the library sends an empty list of them, which
                // Aliyun's own never do.
                let anything = http::HeaderValue::from_static("*/*");
                request.headers.insert(http::header::ACCEPT, anything);
                block_on(signer.sign(request, None))
            }
        };
        // The library's words may quote a token.
        signed.map_err(|_| {
            io::Error::other(format!(
                "no valid credentials were found; set {}",
                self.service.credentials
            ))
        })
    }
}

impl Endpoint {
    fn of_s3(bucket: &str, context: &Context) -> Result<Self, String> {
        let profile = block_on(aws::SharedConfig::new().load(context))
            .map_err(|_| "the files of AWS profiles cannot be read")?;
        let region = profile.region().unwrap_or("us-east-1");
        let own = context.env_var("AWS_ENDPOINT_URL_S3");
        let url = own
            .or(profile.endpoint_url().map(str::to_owned))
            .unwrap_or_else(|| {
                let country = if region.starts_with("cn-") { ".cn" } else { "" };
                format!("s3.{region}.amazonaws.com{country}")
            });
        let is_virtual = match context.env_var("AWS_S3_ADDRESSING_STYLE") {
            Some(style) => style == "virtual",
            // A name with dots would not match Amazon's certificate.
            None => url.contains(".amazonaws.com") && !bucket.contains('.'),
        };
        Self::new(&url, bucket, is_virtual, region, &S3)
    }

    fn of_oss(bucket: &str, context: &Context) -> Result<Self, String> {
        let region = context.env_var("OSS_REGION");
        let public = region
            .as_ref()
            .map(|region| format!("oss-{region}.aliyuncs.com"));
        let url = context
            .env_var("OSS_ENDPOINT")
            .or(public)
            .unwrap_or_default();
        let in_url = url
            .split_once("oss-")
            .and_then(|(_, rest)| rest.split_once(".aliyuncs.com"));
        let region = region
            .as_deref()
            .or(in_url.map(|(region, _)| region.trim_end_matches("-internal")));
        let region = region.ok_or("its region is not known; set OSS_REGION, as in cn-hangzhou")?;
        Self::new(&url, bucket, true, region, &OSS)
    }

    fn new(
        url: &str,
        bucket: &str,
        is_virtual: bool,
        region: &str,
        service: &Service,
    ) -> Result<Self, String> {
        let (scheme, rest) = url
            .trim_end_matches('/')
            .split_once("://")
            .unwrap_or(("https", url));
        let authority = rest.trim_end_matches('/');
        let parsed = format!("{scheme}://{authority}").parse::<Uri>().ok();
        let is_plain = ["http", "https"].contains(&scheme) && !authority.contains(['@', '/', '?']);
        let Some(host) = parsed.as_ref().and_then(Uri::host).filter(|_| is_plain) else {
            return Err(format!(
                "{} must be a host and any port, as in https://store:9000",
                service.endpoint
            ));
        };
        let is_number = host
            .trim_matches(['[', ']'])
            .parse::<std::net::IpAddr>()
            .is_ok();
        Ok(Self {
            origin: format!("{scheme}://{authority}"),
            bucket_url: if is_virtual && !is_number {
                format!("{scheme}://{bucket}.{authority}")
            } else {
                format!("{scheme}://{authority}/{bucket}")
            },
            region: region.to_owned(),
        })
    }
}

fn agent(authorities: Option<&String>) -> Result<Agent, String> {
    const PATIENCE: Duration = Duration::from_secs(60);
    #[allow(
        deprecated,
        reason = "MySQL's driver has built ring already, and its successor is slow to build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into());
    if let Some(file) = authorities {
        let pem =
            std::fs::read(file).map_err(|why| format!("AWS_CA_BUNDLE cannot be read: {why}"))?;
        let certificates = parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        tls = tls.root_certs(RootCerts::from(certificates));
    }
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections(64)
        .max_idle_connections_per_host(64)
        .timeout_connect(Some(Duration::from_secs(5)))
        .timeout_per_read(Some(PATIENCE))
        .timeout_per_write(Some(PATIENCE));
    Ok(config.build().into())
}

/// Reads profiles, and runs the program that one names for its credentials.
#[derive(Debug)]
struct Machine;

fn failed(why: impl std::fmt::Display) -> reqsign_core::Error {
    reqsign_core::Error::unexpected(why.to_string())
}

impl reqsign_core::FileRead for Machine {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        std::fs::read(path).map_err(failed)
    }
}

impl reqsign_core::CommandExecute for Machine {
    async fn command_execute(
        &self,
        program: &str,
        arguments: &[&str],
    ) -> reqsign_core::Result<CommandOutput> {
        let output = std::process::Command::new(program)
            .args(arguments)
            .output()
            .map_err(failed)?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

/// Asks for a role's credentials.
#[derive(Debug)]
struct Roles(Agent);

impl reqsign_core::HttpSend for Roles {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        // Outside a cloud, nothing answers at the address of its metadata.
        let request = self.0.configure_request(request.map(Vec::from));
        let request = request
            .timeout_connect(Some(Duration::from_secs(2)))
            .build();
        let (head, mut body) = self.0.run(request).map_err(failed)?.into_parts();
        Ok(http::Response::from_parts(
            head,
            body.read_to_vec().map_err(failed)?.into(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located(
        find: fn(&str, &Context) -> Result<Endpoint, String>,
        bucket: &str,
        variables: &str,
    ) -> String {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let context = Context::new().with_env(StaticEnv {
            home_dir: None,
            envs: pairs
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        });
        find(bucket, &context)
            .map_or_else(|why| why, |it| format!("{} {}", it.bucket_url, it.region))
    }

    #[test]
    fn a_bucket_is_addressed_as_its_service_wants() {
        for (bucket, variables, expected) in [
            ("b", "", "https://b.s3.us-east-1.amazonaws.com us-east-1"),
            (
                "a.b",
                "AWS_REGION=cn-north-1",
                "https://s3.cn-north-1.amazonaws.com.cn/a.b cn-north-1",
            ),
            (
                "b",
                "AWS_ENDPOINT_URL=http://store:9000/",
                "http://store:9000/b us-east-1",
            ),
            (
                "b",
                "AWS_ENDPOINT_URL=store AWS_S3_ADDRESSING_STYLE=virtual",
                "https://b.store us-east-1",
            ),
        ] {
            assert_eq!(located(Endpoint::of_s3, bucket, variables), expected);
        }
        for (variables, expected) in [
            (
                "OSS_REGION=cn-beijing",
                "https://b.oss-cn-beijing.aliyuncs.com cn-beijing",
            ),
            (
                "OSS_ENDPOINT=oss-cn-beijing-internal.aliyuncs.com",
                "https://b.oss-cn-beijing-internal.aliyuncs.com cn-beijing",
            ),
        ] {
            assert_eq!(located(Endpoint::of_oss, "b", variables), expected);
        }
        assert!(located(Endpoint::of_oss, "b", "").contains("OSS_REGION"));
        let with_secret = located(
            Endpoint::of_s3,
            "b",
            "AWS_ENDPOINT_URL=http://me:hush@store",
        );
        assert!(with_secret.contains("must be a host") && !with_secret.contains("hush"));
    }
}
