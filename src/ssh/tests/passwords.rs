//! sshd checks passwords against the system's accounts, so a russh server stands in for it here.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use russh::keys::load_secret_key;
use russh::server::{Auth, Config, Handler, Response, VerifiedPublicKey};
use russh::{MethodKind, MethodSet};
use tokio::net::TcpListener;

use super::lab::{Lab, Replies, client};
use crate::secret::Secret;
use crate::ssh::{Client, Destination};

const PASSWORD: &str = "right-horse-staple";
const CODE: &str = "one-time-314159";

#[derive(Clone)]
struct StandIn {
    methods: MethodSet,
    question: &'static str,
    /// Takes any key, or the password, as the first of two factors.
    two_factors: bool,
    heard: Arc<Mutex<Vec<String>>>,
}

impl StandIn {
    fn new(methods: &[MethodKind], question: &'static str) -> Self {
        Self { methods: methods.into(), question, two_factors: false, heard: Arc::default() }
    }

    async fn serve(&self, lab: &mut Lab) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        lab.port = listener.local_addr().unwrap().port();
        lab.write("known", &format!("* {}", lab.read("host.pub")));
        let mut config = Config::default();
        config.keys = vec![load_secret_key(lab.path("host"), None).unwrap()];
        config.auth_rejection_time = Duration::ZERO;
        let (config, server) = (Arc::new(config), self.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                russh::server::run_stream(config.clone(), stream, server.clone()).await.unwrap();
            }
        });
    }

    fn judge(&self, reply: &str) -> Auth {
        self.heard.lock().unwrap().push(reply.into());
        let right = if self.two_factors { CODE } else { PASSWORD };
        if reply == right { Auth::Accept } else { self.reject(reply == PASSWORD) }
    }

    fn reject(&self, partial_success: bool) -> Auth {
        Auth::Reject { proceed_with_methods: Some(self.methods.clone()), partial_success }
    }
}

impl Handler for StandIn {
    type Error = russh::Error;

    async fn auth_publickey(
        &mut self,
        _: &str,
        _: VerifiedPublicKey<'_>,
    ) -> Result<Auth, Self::Error> {
        self.heard.lock().unwrap().push("key".into());
        Ok(self.reject(self.two_factors))
    }

    async fn auth_password(&mut self, _: &str, password: &str) -> Result<Auth, Self::Error> {
        Ok(self.judge(password))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        _: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, Self::Error> {
        Ok(match response.and_then(|mut replies| replies.next()) {
            Some(reply) => self.judge(&String::from_utf8_lossy(&reply)),
            None => {
                let prompts = vec![(self.question.into(), false)].into();
                Auth::Partial { name: "".into(), instructions: "".into(), prompts }
            }
        })
    }
}

fn with(password: &str, to: Destination) -> Destination {
    Destination { password: Some(Secret::new(password)), ..to }
}

#[tokio::test]
async fn a_password_is_sent_once_and_before_keys_use_up_the_tries() {
    use MethodKind::{KeyboardInteractive, Password, PublicKey};
    let mut lab = Lab::with_keys();
    let server = StandIn::new(&[PublicKey, Password, KeyboardInteractive], "Password: ");
    server.serve(&mut lab).await;
    let error = client().connect(&with("wrong-horse", lab.to(""))).await.err().unwrap();
    assert!(error.to_string().contains("the password was refused"), "{error}");
    assert!(!error.diagnostic().hint.as_ref().unwrap().contains("give a password"));
    assert_eq!(std::mem::take(&mut *server.heard.lock().unwrap()), ["key", "wrong-horse"]);

    let keys = ["a", "b", "c", "d", "e", "f"].map(|name| {
        lab.key(name, "-t ed25519");
        format!("IdentityFile $LAB/{name}\n")
    });
    client().connect(&with(PASSWORD, lab.to(&keys.concat()))).await.unwrap();
    assert_eq!(*server.heard.lock().unwrap(), ["key", "key", "key", "key", PASSWORD]);
}

#[tokio::test]
async fn a_password_that_passes_as_one_factor_is_not_called_refused() {
    let mut lab = Lab::with_keys();
    let server = StandIn { two_factors: true, ..StandIn::new(&[MethodKind::Password], "") };
    server.serve(&mut lab).await;
    let to = with(PASSWORD, lab.to("PubkeyAuthentication no"));
    let error = client().connect(&to).await.err().unwrap().to_string();
    assert!(error.contains("further factor") && !error.contains("refused"), "{error}");
}

#[tokio::test]
async fn the_password_answers_only_a_question_for_it() {
    let mut lab = Lab::with_keys();
    StandIn::new(&[MethodKind::KeyboardInteractive], "Password: ").serve(&mut lab).await;
    client().connect(&with(PASSWORD, lab.to(""))).await.unwrap();

    let server = StandIn::new(&[MethodKind::KeyboardInteractive], "Token: ");
    server.serve(&mut lab).await;
    let error = client().connect(&with(PASSWORD, lab.to(""))).await.err().unwrap();
    assert!(error.to_string().contains("question `Token`"), "{error}");
    assert_eq!(*server.heard.lock().unwrap(), ["key"]);
}

#[tokio::test]
async fn the_user_is_asked_for_a_second_factor_but_not_after_a_refused_key() {
    let mut lab = Lab::with_keys();
    let mut server = StandIn::new(&[MethodKind::KeyboardInteractive], "Code:\x07 ");
    let user = Replies::new(&[CODE]);
    server.serve(&mut lab).await;
    assert!(Client::new(user.clone()).connect(&lab.to("")).await.is_err());
    assert_eq!(user.asked(), 0);

    server.two_factors = true;
    server.serve(&mut lab).await;
    Client::new(user.clone()).connect(&lab.to("User me")).await.unwrap();
    assert_eq!(*user.questions.lock().unwrap(), ["(me@127.0.0.1) Code"]);
}
