"""The values that analysers store, as `Measurements`. `analysis.trends` has the public `read_trends`.

| Module     | Job                                                                      |
| `words`    | The words of a column's heading, in many makers' spellings and languages |
| `meanings` | What each column of a table is taken for                                 |
| `tables`   | The times of a table's rows, and its flags                               |
| `series`   | Rows that hold one quantity each, made into columns                      |
| `logs`     | Its columns, set aside; and which tables are of one site                 |
| `rows`     | Values of any step, brought into 10-minute rows                          |
| `wiring`   | One site's circuit and its nominal                                       |
| `filling`  | Its table of values                                                      |
| `flags`    | Which of those count                                                     |
| `uses`     | The result, which tells what was made of each column                     |
"""
