//! The signed assertion of the JWT bearer flow.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Serialize;
use strandline_data::{Fault, Result, Secret};

pub const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
pub const LIFE_SECONDS: i64 = 180;

#[derive(Serialize)]
pub struct Claims<'a> {
    pub iss: &'a str,
    pub sub: &'a str,
    pub aud: &'a str,
    pub exp: i64,
}

impl Claims<'_> {
    pub fn sign(&self, pem: &Secret) -> Result<String> {
        let key = key_pair(pem).ok_or_else(|| {
            Fault::invalid(
                "`private_key` is not an unencrypted RSA key of at least 2048 bits in PEM form",
                "give the key's text, such as ${file:server.key}; `openssl pkey -in KEY` removes a passphrase",
            )
        })?;
        let claims = serde_json::to_vec(self).map_err(Fault::bug)?;
        let signed = format!("{}.{}", BASE64.encode(r#"{"alg":"RS256"}"#), BASE64.encode(claims));
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(Fault::bug)?;
        Ok(format!("{signed}.{}", BASE64.encode(signature)))
    }
}

fn key_pair(pem: &Secret) -> Option<RsaKeyPair> {
    // Environment variables often hold a key on one line, with its line ends spelt out.
    match PrivateKeyDer::from_pem_slice(pem.expose().replace("\\n", "\n").as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        other => RsaKeyPair::from_pkcs8(other.secret_der()).ok(),
    }
}
