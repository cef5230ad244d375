//! `#[derive(KernelArg)]`, which `broadleaf-device` re-exports and documents.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Fields, parse_macro_input, parse_quote};

/// Implements `KernelArg` for a `#[repr(C)]` struct whose named fields all implement it, or for a `#[repr(u32)]` enum
/// without fields.
#[proc_macro_derive(KernelArg)]
pub fn derive_kernel_arg(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(mut input: DeriveInput) -> syn::Result<proc_macro2::TokenStream> {
    let name = &input.ident;
    let (representation, fields, variants) = match &input.data {
        Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. }) => {
            ("C", Vec::from_iter(&fields.named), String::new())
        }
        Data::Enum(data) if data.variants.iter().all(|variant| variant.fields.is_empty()) => {
            let variants = data.variants.iter().map(|syn::Variant { ident, discriminant, .. }| {
                let value = discriminant.iter().map(|(_, value)| value);
                spelling(quote!(#ident #(= #value)*,))
            });
            ("u32", Vec::new(), variants.collect())
        }
        _ => {
            return Err(Error::new_spanned(
                name,
                "KernelArg needs a struct with named fields, or an enum without any",
            ));
        }
    };
    if !has_repr(&input, representation) {
        let message =
            format!("KernelArg needs #[repr({representation})], so that CPU and GPU agree on the layout");
        return Err(Error::new_spanned(name, message));
    }
    let names: Vec<_> = fields.iter().map(|field| &field.ident).collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let variants = (!variants.is_empty())
        .then(|| quote!(.field(#variants, <u32 as ::broadleaf_device::KernelArg>::LAYOUT)));
    // The items of a view need not be arguments themselves, so only the spelling tells `Slice<u32>` from `Slice<f32>`.
    let declarations = names.iter().zip(&types).map(|(name, ty)| spelling(quote!(#name: #ty)));
    if input.generics.type_params().next().is_some() {
        let bounds = &mut input.generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: Copy + Send + Sync));
        for ty in &types {
            bounds.push(parse_quote!(#ty: ::broadleaf_device::KernelArg));
        }
    }
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        // SAFETY: the type has a fixed representation, and every field is a `KernelArg` that is visited.
        unsafe impl #parameters ::broadleaf_device::KernelArg for #name #arguments #bounds {
            const LAYOUT: ::broadleaf_device::__private::Layout = ::broadleaf_device::__private::Layout::of::<Self>()
                #(.field(#declarations, <#types as ::broadleaf_device::KernelArg>::LAYOUT))* #variants;

            fn visit_memory(&self, visit: &mut dyn FnMut(::broadleaf_device::__private::Owner)) {
                #(::broadleaf_device::KernelArg::visit_memory(&self.#names, visit);)*
            }
        }
    })
}

/// Compilers differ in the spaces that they print.
fn spelling(tokens: proc_macro2::TokenStream) -> String {
    tokens.to_string().split_whitespace().collect()
}

fn has_repr(input: &DeriveInput, representation: &str) -> bool {
    input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")).any(|attribute| {
        let list = attribute.meta.require_list().map(|list| list.tokens.to_string()).unwrap_or_default();
        list.split(',').any(|part| part.trim() == representation)
    })
}
