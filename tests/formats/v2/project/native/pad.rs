const CAP: usize = 3;
fn pad(x: u8) { println!("{x:CAP$}"); }
