//! A loopback proxy that cuts its connections in the middle of a conversation.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Default)]
pub struct Proxy {
    /// The packet that takes this from 1 to 0 is lost, and every connection with it.
    packets_left: AtomicI64,
    streams: Mutex<Vec<TcpStream>>,
}

impl Proxy {
    /// The same database's URL, through this proxy. A file has no connection to cut.
    pub fn before(self: &Arc<Self>, url: &str) -> String {
        let Some((_, rest)) = url.split_once('@') else { return url.to_owned() };
        let server = rest.split('/').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let proxy = self.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(&server).unwrap();
                proxy.relay(&client, &server);
                proxy.relay(&server, &client);
            }
        });
        url
    }

    pub fn cut_after(&self, packets: i64) {
        self.streams.lock().unwrap().clear();
        self.packets_left.store(packets, SeqCst);
    }

    /// Whether the cut was made. If not, it is called off.
    pub fn has_cut(&self) -> bool {
        self.packets_left.swap(0, SeqCst) <= 0
    }

    fn relay(self: &Arc<Self>, from: &TcpStream, to: &TcpStream) {
        let (proxy, mut from, mut to) = (self.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
        to.set_nodelay(true).unwrap();
        self.streams.lock().unwrap().push(to.try_clone().unwrap());
        thread::spawn(move || {
            let mut packet = [0; 16 << 10];
            while let Ok(length @ 1..) = from.read(&mut packet) {
                if proxy.packets_left.fetch_sub(1, SeqCst) == 1 {
                    proxy
                        .streams
                        .lock()
                        .unwrap()
                        .drain(..)
                        .for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
                }
                if to.write_all(&packet[..length]).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }
}
