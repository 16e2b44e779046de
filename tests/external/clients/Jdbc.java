import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** Uses a database through pgJDBC and prints what it sees: Jdbc URL USER PASSWORD JOB. */
public final class Jdbc {
  private Jdbc() {}

  public static void main(String[] args) throws Exception {
    String input = new String(System.in.readAllBytes());
    try (Connection connection = DriverManager.getConnection(args[0], args[1], args[2])) {
      switch (args[3]) {
        case "browse" -> browse(connection.getMetaData());
        case "chart" -> chart(connection, input);
        case "script" -> script(connection, input);
        case "sync" -> sync(connection.getMetaData());
        default -> throw new IllegalArgumentException(args[3]);
      }
    }
  }

  private static void browse(DatabaseMetaData meta) throws SQLException {
    print(meta.getSchemas(null, "p%"));
    print(meta.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}));
    print(meta.getColumns(null, "public", "%", "%"));
    print(meta.getPrimaryKeys(null, "public", "stores"));
    print(meta.getImportedKeys(null, "public", "sales"));
    print(meta.getExportedKeys(null, "public", "stores"));
    print(meta.getIndexInfo(null, "public", "sales", false, true));
    print(meta.getFunctions(null, "public", "%"));
    System.out.println(meta.getSQLKeywords().contains("ilike"));
    System.out.println(meta.getMaxColumnNameLength() + " " + meta.getDefaultTransactionIsolation());
  }

  /** The driver turns to binary after five executions, and fetches two rows at a time. */
  private static void chart(Connection connection, String sql) throws SQLException {
    connection.setAutoCommit(false);
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setFetchSize(2);
      for (int store = 1; store <= 7; store++) {
        statement.setInt(1, store % 3 + 1);
        statement.setDate(2, Date.valueOf("2026-01-1" + store));
        statement.setString(3, "fax");
        print(statement.executeQuery());
      }
    }
    try (Statement statement = connection.createStatement()) {
      ResultSet rows = statement.executeQuery("SELECT * FROM sales ORDER BY big LIMIT 3");
      ResultSetMetaData meta = rows.getMetaData();
      for (int at = 1; at <= meta.getColumnCount(); at++) {
        System.out.println(List.of(meta.getColumnTypeName(at), meta.getTableName(at),
            meta.getPrecision(at), meta.getScale(at), meta.isNullable(at)));
      }
      print(rows);
    }
    connection.commit();
  }

  private static void script(Connection connection, String script) throws SQLException {
    for (String sql : script.strip().split(";\n")) {
      try (PreparedStatement statement = connection.prepareStatement(sql)) {
        if (statement.execute()) {
          print(statement.getResultSet());
        }
      }
    }
  }

  /** Prints the seconds taken by tables and columns, and then by each table's keys. */
  private static void sync(DatabaseMetaData meta) throws SQLException {
    long start = System.nanoTime();
    List<String> tables = new ArrayList<>();
    for (ResultSet rows = meta.getTables(null, "public", "%", new String[] {"TABLE"}); rows.next(); ) {
      tables.add(rows.getString("TABLE_NAME"));
    }
    int found = count(meta.getColumns(null, "public", "%", "%"));
    long listed = System.nanoTime();
    for (String table : tables) {
      found += count(meta.getPrimaryKeys(null, "public", table));
    }
    System.out.println(found + " " + (listed - start) / 1e9 + " " + (System.nanoTime() - listed) / 1e9);
  }

  private static int count(ResultSet rows) throws SQLException {
    int count = 0;
    while (rows.next()) {
      count++;
    }
    return count;
  }

  private static void print(ResultSet rows) throws SQLException {
    while (rows.next()) {
      List<String> cells = new ArrayList<>();
      for (int at = 1; at <= rows.getMetaData().getColumnCount(); at++) {
        cells.add(rows.getMetaData().getColumnLabel(at) + "=" + rows.getString(at));
      }
      System.out.println(cells);
    }
  }
}
