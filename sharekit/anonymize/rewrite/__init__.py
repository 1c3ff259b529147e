"""The one packet rewriter: strip a batch to its headers, then patch addresses and checksums."""
