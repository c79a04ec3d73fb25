use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::lab::{Lab, client, output};
use crate::ssh::{Destination, Process};

#[tokio::test]
async fn more_than_a_window_passes_both_ways_and_stderr_stays_apart() {
    let lab = Lab::new("");
    let connection = client().connect(&lab.to("Host node\nProxyJump gate")).await.unwrap();
    let Process { mut stdin, mut stdout, mut stderr } =
        connection.spawn("cat; echo end >&2").await.unwrap();
    drop(connection);
    let sent: Vec<u8> = (0..=250).cycle().take(12 << 20).collect();
    let (mut received, mut errors) = (Vec::new(), String::new());
    let send = async {
        stdin.write_all(&sent).await?;
        stdin.shutdown().await
    };
    tokio::try_join!(send, stdout.read_to_end(&mut received), stderr.read_to_string(&mut errors))
        .unwrap();
    assert!(received == sent);
    assert_eq!(errors, "end\n");
}

#[tokio::test]
async fn an_unread_flood_waits_and_lets_other_commands_run() {
    let lab = Lab::new("MaxSessions 2");
    let connection = client().connect(&lab.to("")).await.unwrap();
    let flood = "head -c 50000000 /dev/zero && touch ~/flooded; touch ~/ended";
    let mut flood = connection.spawn(flood).await.unwrap();
    flood.stdout.read_u8().await.unwrap();
    assert_eq!(output(&connection, "sleep 1; test -e ~/ended || echo waits").await, "waits\n");

    drop(flood);
    while !lab.path("ended").exists() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    assert!(!lab.path("flooded").exists());
}

#[tokio::test]
async fn a_cut_network_is_an_error_and_not_the_end_of_the_output() {
    let lab = Lab::new("");
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, behind) = (relay.local_addr().unwrap().port(), lab.port);
    let (cut, is_cut) = tokio::sync::oneshot::channel::<()>();
    tokio::spawn(async move {
        let (mut near, _) = relay.accept().await.unwrap();
        let mut far = TcpStream::connect(("127.0.0.1", behind)).await.unwrap();
        tokio::select! {
            _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
            _ = is_cut => std::future::pending().await,
        }
    });
    lab.write("known", &format!("* {}", lab.read("host.pub")));
    let to = lab.to("ServerAliveInterval 1\nServerAliveCountMax 3");
    let connection = client().connect(&Destination { port: Some(port), ..to }).await.unwrap();
    let mut process = connection.spawn("printf x; cat").await.unwrap();
    process.stdout.read_u8().await.unwrap();
    drop(cut);
    let error = process.stdout.read_to_end(&mut Vec::new()).await.unwrap_err();
    assert_eq!(error.to_string(), "the connection was lost: the host stopped answering");
    assert!(connection.spawn("true").await.is_err());
}
