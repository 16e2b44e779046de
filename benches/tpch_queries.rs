//! Prints the templates of the 22 TPC-H queries as a JSON array, for `benches/run`.

fn main() {
    let queries: Vec<&str> = (1..=22)
        .filter_map(tpchgen::q_and_a::queries::query)
        .collect();
    println!("{}", serde_json::json!(queries));
}
