//! A Rust service whose cache evicts nothing.
use std::{io, thread, time::Duration};

#[inline(never)]
fn cache_response(cache: &mut Vec<Vec<u8>>) {
    cache.push(vec![1u8; 20000]);
}

fn main() {
    println!("{{}}");
    io::stdin().read_line(&mut String::new()).unwrap();
    println!("{{}}");
    let mut cache = Vec::new();
    loop {
        cache_response(&mut cache);
        thread::sleep(Duration::from_millis(20));
    }
}
