"""The Boswell Quotients, and the medians that they rest on."""
