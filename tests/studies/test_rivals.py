from rig import small_city

import thinsense


def test_the_comparison_has_every_rival_and_credits_packing_apart(tmp_path):
    city = small_city(synthetic={"nodes": 24, "mix": {"air": 1, "weather": 1}}, model="joint", duration="2d")
    table = thinsense.compare(city, tmp_path / "rivals.html").set_index("method")
    assert table.loc["JSON", "link_bytes"] > table.loc["packed", "link_bytes"] == table["link_bytes"].drop("JSON").max()
    assert table.loc["JSON", "relative_error"] == table.loc["packed", "relative_error"] < 0.01
    for method in ("slower, held", "slower, estimated", "send-on-delta", "plan"):
        assert (
            table.loc[method, "link_bytes"].is_monotonic_decreasing
            and table.loc[method, "relative_error"].is_monotonic_increasing
        )
    assert "the DMF paper" in table.index and "Packing alone" in (tmp_path / "rivals.html").read_text()
