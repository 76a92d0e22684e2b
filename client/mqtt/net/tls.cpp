#include "client/mqtt/net/tls.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <vector>

#include "coordination/base/user_file.hpp"

namespace tanist::mqtt::net {
namespace {

template <auto release>
struct Releaser {
  void operator()(auto* held) const { release(held); }
};

template <class T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;
using Certificate = Owned<X509, X509_free>;

/// Empties this thread's queue of errors, which would otherwise be blamed on the next call.
std::string take_openssl_error() {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

Result<> check_openssl(long outcome) {
  if (outcome == 1) return {};
  return Error{Errc::invalid, take_openssl_error()};
}

Owned<BIO, BIO_free> open_text(const std::string& text) {
  return Owned<BIO, BIO_free>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

/// OpenSSL would ask the terminal.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*context*/) {
  return -1;
}

Result<std::vector<Certificate>> read_certificates(const std::string& text) {
  const auto source = open_text(text);
  std::vector<Certificate> certificates;
  while (X509* const next = PEM_read_bio_X509(source.get(), nullptr, no_passphrase, nullptr))
    certificates.emplace_back(next);
  const bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  const std::string reason = take_openssl_error();
  if (!is_at_end) return fail(Errc::invalid, "a certificate in it is damaged ({})", reason);
  if (certificates.empty()) return fail(Errc::invalid, "it holds no certificate in PEM format");
  return certificates;
}

Result<> use_certificates(SSL_CTX* context, const std::string& text) {
  const auto chain = read_certificates(text);
  TRY(chain);
  TRY(check_openssl(SSL_CTX_use_certificate(context, chain->front().get())));
  for (std::size_t at = 1; at < chain->size(); ++at)
    TRY(check_openssl(SSL_CTX_add1_chain_cert(context, (*chain)[at].get())));
  return {};
}

Result<> use_key(SSL_CTX* context, const std::string& text) {
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(open_text(text).get(), nullptr, no_passphrase, nullptr));
  const bool fits =
      key && X509_check_private_key(SSL_CTX_get0_certificate(context), key.get()) == 1;
  ERR_clear_error();
  if (!key)
    return fail(Errc::invalid, "it holds no private key in PEM format without a passphrase");
  if (!fits) return fail(Errc::invalid, "it is not the key of the first certificate in --tls-cert");
  return check_openssl(SSL_CTX_use_PrivateKey(context, key.get()));
}

Result<> use_authorities(SSL_CTX* context, const std::string& text) {
  const auto authorities = read_certificates(text);
  TRY(authorities);
  for (const Certificate& authority : *authorities) {
    TRY(check_openssl(X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get())));
    TRY(check_openssl(SSL_CTX_add_client_CA(context, authority.get())));
  }
  // An intermediate authority is trusted without its root, and so without the root's others.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  // A client may show no certificate, but one that it shows must be trusted.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  return {};
}

/// What OpenSSL reads and writes during one call. Its own memory BIOs would never shrink.
struct Buffers {
  std::string_view input;
  std::string* output = nullptr;

  static Buffers& of(BIO* bio) { return *static_cast<Buffers*>(BIO_get_data(bio)); }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const made = [] {
      BIO_METHOD* const method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tanist");
      BIO_meth_set_read_ex(method, read);
      BIO_meth_set_write_ex(method, write);
      BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) -> long {
        return command == BIO_CTRL_FLUSH ? 1 : 0;
      });
      return method;
    }();
    return made;
  }

  static int read(BIO* bio, char* target, std::size_t room, std::size_t* size) {
    std::string_view& input = of(bio).input;
    *size = input.copy(target, room);
    input.remove_prefix(*size);
    BIO_clear_retry_flags(bio);
    if (*size == 0) BIO_set_retry_read(bio);
    return *size > 0 ? 1 : 0;
  }

  static int write(BIO* bio, const char* bytes, std::size_t size, std::size_t* written) {
    of(bio).output->append(bytes, size);
    *written = size;
    return 1;
  }
};

class TlsCodec final : public Codec {
 public:
  explicit TlsCodec(SSL_CTX* context) : ssl_(SSL_new(context)) {
    BIO* const bio = ssl_ ? BIO_new(Buffers::method()) : nullptr;
    if (bio == nullptr) throw std::bad_alloc();
    BIO_set_data(bio, &buffers_);
    SSL_set_bio(ssl_.get(), bio, bio);
    SSL_set_accept_state(ssl_.get());
  }

  Result<> decode(std::string_view bytes, std::string& payload, std::string& wire) override {
    buffers_ = {bytes, &wire};
    if (!is_established_) {
      const int outcome = SSL_do_handshake(ssl_.get());
      if (outcome != 1) return explain(outcome);
      is_established_ = true;
    }
    std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
    for (std::size_t size = 0; SSL_read_ex(ssl_.get(), record.data(), record.size(), &size) == 1;)
      payload.append(record.data(), size);
    return explain(0);
  }

  bool is_established() const override { return is_established_; }

  void encode(std::string_view payload, std::string& wire) override {
    buffers_ = {{}, &wire};
    std::size_t written = 0;
    if (SSL_write_ex(ssl_.get(), payload.data(), payload.size(), &written) == 1) return;
    ERR_clear_error();
    close(wire);  // Nothing may follow bytes that were lost.
  }

  void close(std::string& wire) override {
    buffers_ = {{}, &wire};
    SSL_shutdown(ssl_.get());
    ERR_clear_error();
  }

  std::optional<std::string> certified_name() const override {
    const X509* const certificate = SSL_get0_peer_certificate(ssl_.get());
    if (certificate == nullptr || SSL_get_verify_result(ssl_.get()) != X509_V_OK)
      return std::nullopt;
    const X509_NAME* const subject = X509_get_subject_name(certificate);
    const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    // With two names, its authority may have checked only the other.
    if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) return std::nullopt;
    unsigned char* text = nullptr;
    const int size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    ERR_clear_error();
    if (size < 0) return std::nullopt;
    std::string name(text, text + size);
    OPENSSL_free(text);
    return name;
  }

 private:
  /// Success if the call that had this outcome only needs more bytes.
  Result<> explain(int outcome) {
    const int error = SSL_get_error(ssl_.get(), outcome);
    if (error == SSL_ERROR_WANT_READ) return {};
    if (error == SSL_ERROR_ZERO_RETURN) {
      close(*buffers_.output);
      return fail(Errc::io, "the client hung up");
    }
    const std::string reason = take_openssl_error();
    if (const long verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
      return fail(Errc::forbidden, "its certificate is not trusted: {}",
                  X509_verify_cert_error_string(verdict));
    }
    return fail(Errc::corrupt, "it does not speak TLS 1.2 or 1.3, or refuses our certificate ({})",
                reason);
  }

  Buffers buffers_;
  Owned<SSL, SSL_free> ssl_;
  bool is_established_ = false;
};

}  // namespace

Result<TlsContext> TlsContext::make(const TlsTexts& texts) {
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) return fail(Errc::io, "cannot set up TLS: {}", take_openssl_error());
  TRY(check_openssl(SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION)));
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  // No session is resumed, so each connection is held against the authorities of the day.
  SSL_CTX_set_options(context.get(),
                      SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  TRY(within("--tls-cert", use_certificates(context.get(), texts.certificates)));
  TRY(within("--tls-key", use_key(context.get(), texts.key)));
  if (texts.authorities)
    TRY(within("--tls-ca", use_authorities(context.get(), *texts.authorities)));
  return TlsContext(context);
}

bool TlsContext::is_out_of_date() const {
  const X509* const own = SSL_CTX_get0_certificate(context_.get());
  return X509_cmp_timeframe(nullptr, X509_get0_notBefore(own), X509_get0_notAfter(own)) != 0;
}

std::unique_ptr<Codec> TlsContext::make_codec() const {
  return std::make_unique<TlsCodec>(context_.get());
}

}  // namespace tanist::mqtt::net
