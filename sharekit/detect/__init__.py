"""Outliers, backdoors and log anomalies, found by the loss of models trained with DP-SGD."""
