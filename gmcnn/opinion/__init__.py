"""A transformer's second opinion on the posts that the fast model is least sure of."""
