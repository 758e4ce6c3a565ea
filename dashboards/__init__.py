"""Everything that draws: charts, HTML reports and the files of live dashboards."""
