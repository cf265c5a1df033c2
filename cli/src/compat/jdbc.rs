//! The addresses of MySQL's JDBC driver.

use std::time::Duration;

use lalian_core::{Result, refuse};
use lalian_source::mysql::quote;
use lalian_source::mysql::server::{Server, Tls};

/// Parameters that make the driver change rows or values, each with the settings that do not.
const CHANGING: &[(&str, &[&str])] = &[
    ("maxRows", &["-1", "0"]),
    (
        "zeroDateTimeBehavior",
        &["convertToNull", "convert_to_null", "exception"],
    ),
    ("padCharsWithSpace", &["false"]),
    ("blobsAreStrings", &["false"]),
    ("functionsNeverReturnBlobs", &["false"]),
    ("useBlobToStoreUTF8OutsideBMP", &["false"]),
    ("useOldUTF8Behavior", &["false"]),
    ("forceConnectionTimeZoneToSession", &["false"]),
    ("propertiesTransform", &[]),
];

pub struct Jdbc {
    pub server: Server,
    /// What the address says of `tinyInt1isBit`.
    pub tiny_is_boolean: Option<bool>,
}

/// Reads `jdbc:mysql://host:port/database?…`. A parameter that changes results is honoured or refused.
pub fn jdbc(url: &str, user: Option<&str>, password: Option<&str>) -> Result<Jdbc> {
    let Some(address) = url
        .trim()
        .strip_prefix("jdbc:")
        .filter(|rest| rest.starts_with("mysql://") || rest.starts_with("mariadb://"))
    else {
        let kind: String = url
            .trim()
            .split(':')
            .take(2)
            .collect::<Vec<_>>()
            .join(":")
            .chars()
            .take_while(|c| c.is_alphanumeric() || *c == ':')
            .collect();
        refuse!(
            Options,
            "{kind} addresses are not supported",
            hints = ["lalian reads jdbc:mysql://host:port/database"],
            kind
        );
    };
    let (mut server, parameters) = Server::parse(address)?;
    let parameter = |name: &str| {
        parameters
            .iter()
            .rfind(|(other, _)| other == name)
            .map(|(_, value)| value.as_str())
    };
    let flag = |name: &str| parameter(name).map(|value| value.eq_ignore_ascii_case("true"));
    let millis = |name: &str| {
        parameter(name)
            .and_then(|value| value.parse().ok())
            .filter(|&millis| millis > 0)
            .map(Duration::from_millis)
    };
    server.user = user
        .or(parameter("user"))
        .unwrap_or(&server.user)
        .to_owned();
    server.password = password
        .or(parameter("password"))
        .map(str::to_owned)
        .or(server.password);
    server.tls = match (
        parameter("sslMode").map(str::to_uppercase).as_deref(),
        flag("useSSL"),
    ) {
        (Some("VERIFY_IDENTITY"), _) => Tls::VerifyIdentity,
        (Some("VERIFY_CA"), _) => Tls::VerifyCa,
        (Some("DISABLED"), _) | (None, Some(false)) => Tls::Disabled,
        (None, _) if flag("verifyServerCertificate") == Some(true) => Tls::VerifyCa,
        (Some("REQUIRED"), _) => Tls::Required,
        (None, _) if flag("requireSSL") == Some(true) => Tls::Required,
        _ => Tls::Preferred,
    };
    for (name, harmless) in CHANGING {
        if parameter(name)
            .is_some_and(|value| !harmless.iter().any(|it| it.eq_ignore_ascii_case(value)))
        {
            refuse!(
                Options,
                "the address's {name} changes what the driver reads, and is not supported",
                hints = ["leave it out, and do its work in the query or in sessionVariables"],
                name
            );
        }
    }
    if let Some(collation) = parameter("connectionCollation") {
        server
            .setup
            .push(format!("set collation_connection = {}", quote(collation)));
    }
    if let Some(variables) = parameter("sessionVariables").filter(|it| !it.is_empty()) {
        server.setup.push(format!("set {}", with_commas(variables)));
    }
    server.connect_timeout = millis("connectTimeout").unwrap_or(server.connect_timeout);
    server.read_timeout = millis("socketTimeout").unwrap_or(server.read_timeout);
    Ok(Jdbc {
        server,
        tiny_is_boolean: flag("tinyInt1isBit"),
    })
}

/// The driver parts variables by semicolons too, outside quotes.
fn with_commas(variables: &str) -> String {
    let mut is_quoted = false;
    let characters = variables
        .trim_end_matches([';', ','])
        .chars()
        .map(|character| {
            is_quoted ^= character == '\'';
            if character == ';' && !is_quoted {
                ','
            } else {
                character
            }
        });
    characters.collect()
}
