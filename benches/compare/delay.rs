//! A proxy on loopback that makes a host seem far away.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

const ROUND_TRIP: Duration = Duration::from_millis(100);

/// Returns the port that leads to the host's sshd, for as long as the runtime lives.
pub async fn listen(host: Ipv4Addr) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, host));
        }
    });
    Ok(port)
}

async fn relay(client: TcpStream, host: Ipv4Addr) -> io::Result<()> {
    // TCP's own handshake, of which the server sees the end only with its third packet.
    sleep(ROUND_TRIP * 3 / 2).await;
    let server = TcpStream::connect((host, 22)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.into_split();
    let (from_server, to_server) = server.into_split();
    tokio::try_join!(carry(from_client, to_server), carry(from_server, to_client)).map(drop)
}

/// Reads on while earlier data is on its way, so that the delay does not limit the bandwidth.
async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf) -> io::Result<()> {
    let (sender, mut underway) = mpsc::channel(1024);
    let take = async move {
        loop {
            let mut data = Vec::with_capacity(1 << 16);
            if from.read_buf(&mut data).await? == 0 {
                return io::Result::Ok(());
            }
            sender.send((Instant::now() + ROUND_TRIP / 2, data)).await.map_err(io::Error::other)?;
        }
    };
    let give = async {
        while let Some((due, data)) = underway.recv().await {
            sleep_until(due).await;
            to.write_all(&data).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(take, give).map(drop)
}
