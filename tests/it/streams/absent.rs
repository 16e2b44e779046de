//! Streams in a build without the feature `kafka`.

use crate::harness::Server;

#[tokio::test]
async fn a_stream_names_the_feature_that_it_needs() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t (id int)").await;
    let create = "CREATE STREAM s INTO t FROM KAFKA (brokers = '127.0.0.1:1', topic = 't')";
    let error = client.error(create).await;
    assert_eq!(error.code().code(), "0A000");
    assert!(error.message().contains("\"kafka\""), "{error}");
    assert!(
        client
            .rows("SELECT * FROM orthant.streams")
            .await
            .is_empty()
    );
}
